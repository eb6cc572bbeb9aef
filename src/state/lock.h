/* Named locks that exclude both threads and processes, and die with their holder. */
#pragma once

#include "base/path.h"

struct hutch__lock {
    int fd;
    struct hutch__path path;
};

/* Waits until it is free or `cancel` triggers. Names that are not containers' start with '_'. */
int hutch__lock_take(struct hutch__lock *lock, const char *home, const char *name,
                     const hutch_cancel *cancel, hutch_error **err);
void hutch__lock_release(struct hutch__lock *lock);
#define HUTCH_AUTO_LOCK(name)                                                                      \
    HUTCH_CLEANUP(hutch__lock_release) struct hutch__lock name = { .fd = -1 }

/* Tries flock(), and checks that `path` still names the same file, since a holder may remove it.
 * Fails with errno EWOULDBLOCK if it is held, and ENOENT if it is gone. */
bool hutch__lock_try(int fd, const char *path, int operation);
