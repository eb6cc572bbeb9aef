/* Which container is a sandbox's: its name, its labels, and the checks on them. The rules are those
 * of Mastra's providers, so that either can reconnect to the other's containers. */
#pragma once

#include "sandbox/sandbox.h"

struct hutch__container_name {
    char text[HUTCH_CONTAINER_NAME_SIZE];
};

struct hutch__container_name hutch__container_name(const struct hutch__engine *engine,
                                                   const char *wanted);
/* The user's labels with the ownership labels laid over them. */
json_t *hutch__ownership_labels(const hutch_sandbox *sandbox);
/* The id of the sandbox that the container belongs to; NULL if it is no sandbox's. */
const char *hutch__container_owner(const struct hutch__container *container);
/* Whether it was created as ephemeral. Its record says whether it still is. */
bool hutch__container_has_ephemeral_label(const struct hutch__container *container);
/* Finds the sandbox's container, which may be absent, and refuses one that is another's. */
int hutch__find_owned(const hutch_sandbox *sandbox, const struct hutch__call *call,
                      struct hutch__container *out, hutch_error **err);
/* The same, where an absent one is HUTCH_ENOT_FOUND. */
int hutch__find_existing(const hutch_sandbox *sandbox, const struct hutch__call *call,
                         struct hutch__container *out, hutch_error **err);
int hutch__check_same_config(const hutch_sandbox *sandbox, const struct hutch__container *container,
                             hutch_error **err);
/* The options that shape a container, as its manifest keeps them. */
json_t *hutch__manifest_config(const json_t *options);
