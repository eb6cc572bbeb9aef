/* An object with HUTCH_SANDBOX_EPHEMERAL becomes an owner of an ephemeral sandbox when it creates
 * or boots it. An owner holds a shared flock on the sandbox's file in HUTCH_HOME/owners, which
 * shows other processes that it is alive. That file is never replaced, since the flock would stay
 * with the old one. Its size is 1 if the last boot had an owner and 0 if it had none, which takes
 * no disk space either way. Callers hold the container's lock, except for hutch__owner_is(). */
#pragma once

#include "sandbox/sandbox.h"

enum hutch__owner_state {
    HUTCH_OWNER_NONE, /* the last boot had no owner */
    HUTCH_OWNER_ALIVE,
    HUTCH_OWNER_GONE,
};

/* Makes the object an owner until it is freed. */
int hutch__owner_become(hutch_sandbox *sandbox, const struct hutch__call *call, hutch_error **err);
/* Whether the object is an owner. Destroying the sandbox or making it permanent ends that. */
bool hutch__owner_is(const hutch_sandbox *sandbox);
/* An owner whose lock cannot be checked counts as alive, so that prune keeps its sandbox. */
enum hutch__owner_state hutch__owner_state(const struct hutch__call *call, const char *id,
                                           const char *record_path);
/* Notes that the coming boot has no owner. Prune still keeps the sandbox while an earlier owner is
 * alive, but does not stop this boot when that owner dies. */
void hutch__owner_note_unowned_boot(const struct hutch__call *call, const char *id);
/* Deletes the lock file, after which no object is the sandbox's owner. */
void hutch__owner_forget(const struct hutch__call *call, const char *id);
