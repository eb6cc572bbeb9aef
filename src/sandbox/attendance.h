/* Setting up, at each connection, what goes on in a sandbox with no client present. */
#pragma once

#include "sandbox/sandbox.h"

/* Refuses options that contradict `allowHosts` or `idleTimeout`. */
int hutch__attendance_check(const json_t *options, hutch_error **err);
/* Tells the guest, and starts the proxy unless it runs. `booted` says that the container has just
 * started, and `changed` that it may have been told something else before. */
int hutch__attendance_arrange(const struct hutch__call *call,
                              const struct hutch__container *container,
                              const struct hutch__route *route, bool booted, bool changed,
                              hutch_error **err);
