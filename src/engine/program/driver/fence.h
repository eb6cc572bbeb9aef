/* The fence on Apple, Docker and Podman.
 *
 * The mounted guest takes the place of the image's entrypoint. As `guest enter`, it holds that
 * entrypoint back until the fence is up. After each start, hutch installs the fence by running
 * `guest fence`. Every other `exec` passes through `guest enter` too, so nothing of the image or
 * the sandbox runs in a container that someone else has started.
 *
 * Where the dialect has `has_helpers`, `guest fence` runs in a helper (see helper.h), and only that
 * gets the capability NET_ADMIN. On Apple it is an `exec`, which has the container's capabilities
 * and no others, so there the container has NET_ADMIN, and `guest enter` gives it up. That needs
 * root, so each `exec` begins as root, and `guest enter` also changes the user. The manifest's
 * "fence" then has "user" and "dropped". */
#pragma once

#include "engine/program/driver/dialect.h"
#include "wire/attach.h"

#define HUTCH_MOUNTED_GUEST HUTCH_GUEST_MOUNT "/guest"

/* The option `user`, or else the image's user, or else "0". */
const char *hutch__driver_sandbox_user(const struct hutch__run_command *command);
/* Adds the flag of `run` for `user`. With a fence, `guest enter` may change the user instead. */
void hutch__driver_add_user(struct hutch__run_command *command);
/* Adds the flags of `run` for `capAdd` and `capDrop`, and for what the fence changes in those. */
void hutch__driver_add_capabilities(struct hutch__run_command *command);
/* Returns the manifest to store with the container, or NULL if memory runs out. */
json_t *hutch__driver_fence_manifest(const struct hutch__run_command *command);
/* Adds the words that hold the main process back until the fence is up. */
void hutch__driver_fence_add_main_prefix(const struct hutch__run_command *command,
                                         struct hutch__words *words);

/* These two are for an `exec` whose program is to run as `user`, which may be NULL. The first
 * returns the user to tell the engine, and the second adds the words before the program. */
const char *hutch__driver_fence_exec_user(const struct hutch__container *container,
                                          const char *user);
void hutch__driver_fence_add_exec_prefix(const struct hutch__container *container, const char *user,
                                         struct hutch__words *words);
