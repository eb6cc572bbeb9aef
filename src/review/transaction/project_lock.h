/* Makes applies to one project, or to nested ones, take turns. It takes an exclusive flock on the
 * project's own directory, and a shared one on each directory above it except "/". So it needs no
 * lock file, and works across all users and all values of HUTCH_HOME. */
#pragma once

#include "state/lock.h"

struct hutch__project_lock {
    struct hutch__locked_directory *directories;
    size_t count;
};

/* `project` is a real path. Those who only read a project share its lock. */
int hutch__project_lock_add(struct hutch__project_lock *lock, const char *project, bool only_reads,
                            hutch_error **err);
/* Takes the locks of all the projects that were added, or none. */
int hutch__project_lock_take(struct hutch__project_lock *lock, const struct hutch__lock_wait *wait,
                             hutch_error **err);
void hutch__project_lock_release(struct hutch__project_lock *lock);
#define HUTCH_AUTO_PROJECT_LOCK(name)                                                              \
    HUTCH_CLEANUP(hutch__project_lock_release) struct hutch__project_lock name = { 0 }
