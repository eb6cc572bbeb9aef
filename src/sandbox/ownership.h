/* Which container is a sandbox's: its name, its labels, and the checks on them. The rules are those
 * of Mastra's providers, so that either can reconnect to the other's containers. */
#pragma once

#include "sandbox/sandbox.h"

/* Turns `wanted` into a name that the engine accepts. A valid name stays as it is. */
struct hutch__container_name hutch__container_name(const struct hutch__engine *engine,
                                                   const char *wanted);
/* The labels of a new container: the ownership labels, and those of the user's that do not clash.
 */
json_t *hutch__ownership_labels(const hutch_sandbox *sandbox);
/* The id of the sandbox that the container belongs to; NULL if it does not belong to one. */
const char *hutch__container_sandbox_id(const struct hutch__container *container);
/* Whether it was created as ephemeral. Its record says whether it still is. */
bool hutch__container_has_ephemeral_label(const struct hutch__container *container);
/* Finds the sandbox's container, which may be absent, and refuses a container of that name that
 * belongs to something else. */
int hutch__sandbox_find_container(const hutch_sandbox *sandbox, const struct hutch__call *call,
                                  struct hutch__container *out, hutch_error **err);
/* The same, but an absent container is HUTCH_ENOT_FOUND. */
int hutch__sandbox_require_container(const hutch_sandbox *sandbox, const struct hutch__call *call,
                                     struct hutch__container *out, hutch_error **err);
/* Refuses a container that was created with other options than the object has. */
int hutch__check_same_config(const hutch_sandbox *sandbox, const struct hutch__container *container,
                             hutch_error **err);
