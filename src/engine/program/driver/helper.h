/* A short-lived second container on Docker or Podman, in which the guest does a job that needs a
 * capability which the sandbox lacks.
 *
 * An `exec` with that capability would find the guest through the sandbox's own files, where a
 * symbolic link from the image or from a command could lead to another program. The helper has the
 * image's files too, since the engine may have no other image. But it mounts the guest at a random
 * path, at which nobody can have prepared a link. */
#pragma once

#include "base/digest.h"
#include "engine/program/driver/dialect.h"

struct hutch__helper {
    struct hutch__words words;
    struct hutch__hex random;
};

void hutch__helper_clear(struct hutch__helper *helper);
#define HUTCH_AUTO_HELPER(name) HUTCH_CLEANUP(hutch__helper_clear) struct hutch__helper name = { 0 }

/* Followed by `random`, this is the guest's directory. Other mounts may add a suffix to that. */
#define HUTCH_HELPER_MOUNT_PREFIX "/.hutch-"

/* Begins the command line of a helper for `container`. It has no capabilities yet, and the caller
 * adds the flags for those and for its network. */
int hutch__helper_begin(struct hutch__helper *helper, const struct hutch__call *call,
                        const struct hutch__container *container, hutch_error **err);
/* Ends the flags. The guest's arguments follow. */
void hutch__helper_end_flags(struct hutch__helper *helper,
                             const struct hutch__container *container);
/* Removes the helpers of `container` that a killed call has left behind. */
int hutch__helper_remove_leftovers(const struct hutch__call *call,
                                   const struct hutch__container *container, hutch_error **err);
