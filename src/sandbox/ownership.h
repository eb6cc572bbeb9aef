/* Which container is a sandbox's: its name, its labels, and the checks on them. The rules are those
 * of Mastra's providers, so that hutch and they can reconnect to each other's containers. (The
 * owner of an ephemeral sandbox is another matter; see owner_lock.h.) */
#pragma once

#include "sandbox/sandbox.h"

/* Turns `wanted` into a name that the engine accepts. A valid name stays as it is. */
struct hutch__container_name hutch__container_name(const struct hutch__engine *engine,
                                                   const char *wanted);
/* The labels of a new container. hutch's labels mark it as a sandbox, and give its id, its config
 * hash and whether it is ephemeral. The user's labels are added too, except any that has the name
 * of one of hutch's. */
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
/* Refuses a container whose config hash differs from the object's. It accepts a container that has
 * no hash, and any container if the object came from hutch_sandbox_open(). */
int hutch__check_same_config(const hutch_sandbox *sandbox, const struct hutch__container *container,
                             hutch_error **err);
/* Returns "" if the container has none. */
const char *hutch__container_config_hash(const struct hutch__container *container);
