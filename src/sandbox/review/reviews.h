/* The place of review volumes in a sandbox's life. */
#pragma once

#include "sandbox/sandbox.h"

/* The caller of the next five holds the container's lock. */

/* Makes the clones for a new container, with the changes that its manifest names, and sets
 * *has_made_clones. If an earlier container of that name has left clones of the same volumes, it
 * takes those up instead. */
int hutch__reviews_prepare_creation(const struct hutch__call *call, const char *id,
                                    const struct hutch__create_request *request,
                                    bool *has_made_clones, hutch_error **err);
/* Gives the clones of a stopped container the host's later edits. */
int hutch__reviews_prepare_restart(const struct hutch__call *call,
                                   const struct hutch__container *container, hutch_error **err);
/* Fails if the container's clones could not be made anew, as when a project has gone. */
int hutch__reviews_check_reset(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err);
/* Has the engine reset a stopped container, and replaces any clones and history with those of a new
 * one. A failure keeps the old clones, unless the reset is forced and they had to go to make
 * room. The next start then makes new ones. */
int hutch__reviews_reset_container(const struct hutch__call *call,
                                   const struct hutch__container *container, bool is_forced,
                                   hutch_error **err);
/* Deletes the clones and the history, if there are any, and any changes of a checkpoint that only
 * this container has used. A failure is only a warning. This comes
 * before the container's own deletion, so that a kill between the two leaves no changes for a later
 * container to take up. */
void hutch__reviews_remove(const struct hutch__call *call, const char *container_name);
/* Returns the disk space that the clones and the history take. */
uint64_t hutch__reviews_measure(const struct hutch__call *call, const char *container_name);

/* Gives the clones of a running container the host's later edits. A failure other than a cancel is
 * only a warning, since the sandbox can be used without them. */
int hutch__reviews_refresh_running(const struct hutch__call *call,
                                   const struct hutch__container *container, hutch_error **err);

/* Records a step, if the sandbox has changed reviewed files since the last one. A failure is only a
 * warning, since the next step then has these changes too. */
void hutch__sandbox_record_step(hutch_sandbox *sandbox, const char *command);

/* Fails with HUTCH_ECONFIG_MISMATCH unless a new container of the call's spec could take up this
 * container's review volumes. The caller holds its lock. */
int hutch__reviews_check_replacement(const struct hutch__call *call,
                                     const struct hutch__container *container, hutch_error **err);
