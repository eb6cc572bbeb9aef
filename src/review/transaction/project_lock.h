/* Makes applies to one project, or to nested ones, take turns. It locks the project's own directory
 * exclusively and every directory above it shared, so it needs no file, and holds among all users
 * and all values of HUTCH_HOME. */
#pragma once

#include "base/error.h"

struct hutch__project_lock {
    struct hutch__locked_directory *directories;
    size_t count;
};

/* `project` is a real path. */
int hutch__project_lock_add(struct hutch__project_lock *lock, const char *project,
                            hutch_error **err);
/* Takes all that were added, or none. `on_wait` may be NULL, and is told what is waited for. */
int hutch__project_lock_take(struct hutch__project_lock *lock, const hutch_cancel *cancel,
                             hutch_progress_fn on_wait, void *user_data, hutch_error **err);
void hutch__project_lock_release(struct hutch__project_lock *lock);
#define HUTCH_AUTO_PROJECT_LOCK(name)                                                              \
    HUTCH_CLEANUP(hutch__project_lock_release) struct hutch__project_lock name = { 0 }
