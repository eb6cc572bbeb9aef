/* A watchdog is a thread that launches a container's gateway again whenever that dies, for as long
 * as the container runs. A client that stays connected has one, since it may not call the library
 * again until a command that waits for the network has ended. */
#pragma once

#include "engine/engine.h"
#include "link/link.h"

struct hutch__watchdog;

/* `control` comes from hutch__gateway_ensure(), and is taken over even after a failure. `values`
 * has the secrets for a new gateway, and must not change. The call's spec must outlive the
 * watchdog.
 */
int hutch__watchdog_start(struct hutch__watchdog **out, const struct hutch__call *call,
                          const struct hutch__container *container, struct hutch__link *link,
                          int control, json_t *values, hutch_error **err);
/* Ends the thread, and leaves the gateway running. */
void hutch__watchdog_free(struct hutch__watchdog *watchdog);
