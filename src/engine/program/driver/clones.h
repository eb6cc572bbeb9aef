/* The clones of review volumes on Apple, Docker and Podman.
 *
 * These engines show a mount's owners as they are. So the sandbox's root leaves files in a clone
 * that a normal user cannot replace or delete, and another user of the sandbox cannot write to a
 * clone that is the caller's. Only the engine has the right to change that, so a short-lived second
 * container does it (wire/owner_verbs.h). It mounts nothing of the host but that one tree and the
 * guest, and does not depend on the sandbox's own container.
 *
 * None of that is needed on a Mac, whose shared directories give every file to the Mac's user, and
 * let each user inside write. */
#pragma once

#include "engine/program/driver/dialect.h"
#include "engine/review_ops.h"

/* Gives the clones of a new container to its user, unless that user can write them anyway. It then
 * sets the command's `clone_user`, which the container's manifest has to keep. */
int hutch__driver_give_new_clones(struct hutch__run_command *command, hutch_error **err);
void hutch__driver_note_clone_user(const struct hutch__run_command *command, json_t **manifest);
/* Gives the clones to that user again, before the container restarts. */
int hutch__driver_give_clones(const struct hutch__call *call,
                              const struct hutch__container *container, hutch_error **err);
/* Makes the error for an engine that does not see the clones. */
int hutch__driver_refuse_unseen_clone(const struct hutch__call *call, hutch_error **err);
