/* Podman copies Docker's command line in nearly everything. This file holds the part of a dialect
 * that the two have in common. */
#pragma once

#include "engine/program/driver/driver.h"

/* The messages of both programs are in one table, because `docker` may be Podman under another
 * name, or may be talking to Podman's service. */
extern const struct hutch__known_error hutch__docker_like_errors[];

/* These implement the members of `struct hutch__dialect` that have the same names. */
int hutch__docker_like_read_container(json_t *element, struct hutch__inspect_result *out,
                                      hutch_error **err);
void hutch__docker_like_read_image(const json_t *element, const char *reference,
                                   hutch_image_fn visit, void *user_data);
const json_t *hutch__docker_like_read_image_config(const json_t *element,
                                                   const struct hutch__spec *spec);
int hutch__docker_like_check_spec(const struct hutch__call *call, hutch_error **err);
bool hutch__docker_like_add_bind_mount(struct hutch__words *words, const char *source,
                                       const char *target, bool read_only);
void hutch__docker_like_add_pull_flags(struct hutch__words *words, const struct hutch__spec *spec);

/* This implements `is_rootless` of `struct hutch__engine`. */
int hutch__docker_like_is_rootless(const struct hutch__call *call, bool *out, hutch_error **err);
/* Whether the container joins a network namespace that exists already. */
bool hutch__docker_like_shares_network(const struct hutch__spec *spec);

/* Adds the flags of `run` that both programs take. `tmpfs_suffix` is appended to the mount options
 * of each tmpfs. */
void hutch__docker_like_add_run_flags(struct hutch__run_command *command, const char *tmpfs_suffix);

/* clang-format off */

/* The members of `struct hutch__dialect` that are the same for both. */
#define HUTCH_DOCKER_LIKE_DIALECT                                                                  \
    .inspect = "container inspect",                                                                \
    .list_containers = "ps --all --format={{.Names}} --filter=label=mastra.sandbox=true",          \
    .remove = "rm --force --volumes",                                                              \
    .pull = "pull",                                                                                \
    .list_images = "images --quiet --no-trunc",                                                    \
    .read_container = hutch__docker_like_read_container,                                           \
    .read_image = hutch__docker_like_read_image,                                                   \
    .read_image_config = hutch__docker_like_read_image_config,                                     \
    .has_helpers = true,                                                                   \
    .check_spec = hutch__docker_like_check_spec,                                                   \
    .add_bind_mount = hutch__docker_like_add_bind_mount,                                           \
    .add_pull_flags = hutch__docker_like_add_pull_flags

/* The rows of the support table that are the same for both. */
#define HUTCH_DOCKER_LIKE_SUPPORT                                                                  \
    HUTCH_DRIVER_SUPPORT,                                                                          \
    { .key = "pidsLimit" },                                                                        \
    { .key = "nested",                                                                             \
      .refusal = "a nested sandbox needs an unprotected /proc, through which a container's root "  \
                 "could take over the host, so only the embedded engine has it" },                 \
    { .key = "rosetta", .refusal = "only Apple's engine has it" }

/* clang-format on */
