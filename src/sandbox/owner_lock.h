/* The owner of an ephemeral sandbox is the object that last booted it. The owner holds a flock on a
 * file that is never replaced, which shows other processes that it is alive. The file's size is 1
 * if the last boot had an owner and 0 if it had none, which takes no disk space either way. Callers
 * hold the container's lock, except for hutch__owner_is(). */
#pragma once

#include "sandbox/sandbox.h"

enum hutch__owner_state {
    HUTCH_OWNER_NONE, /* the last boot had no owner */
    HUTCH_OWNER_ALIVE,
    HUTCH_OWNER_GONE,
};

/* Makes the object an owner until it is freed. */
int hutch__owner_become(hutch_sandbox *sandbox, const struct hutch__call *call, hutch_error **err);
/* Whether the object is an owner. That ends once the sandbox has been destroyed or made permanent.
 */
bool hutch__owner_is(const hutch_sandbox *sandbox);
/* An owner that cannot be checked counts as alive. */
enum hutch__owner_state hutch__owner_state(const struct hutch__call *call, const char *id,
                                           const char *record_path);
/* Records a boot that has no owner. Prune still keeps the sandbox while an earlier owner is alive,
 * but no longer stops this boot once that owner has died. */
void hutch__owner_note_unowned_boot(const struct hutch__call *call, const char *id);
/* Deletes the lock file, after which no object is the sandbox's owner. */
void hutch__owner_forget(const struct hutch__call *call, const char *id);
