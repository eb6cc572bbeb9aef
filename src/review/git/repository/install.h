/* Adding files and a branch to the host's repository, so that either all of them stay or none does.
 *
 * Each new file and directory takes its mode from the directory that it is in, and if root makes
 * it, its owner too. No link is followed. The branch is changed under the lock that git uses. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct hutch__install {
    int repository; /* the directory that has the objects and refs */
    const hutch_cancel *cancel;
    struct hutch__buf made; /* the paths to remove after a failure, oldest first, each with a NUL */
};
/* Removes all that was added, unless hutch__install_set_branch() has succeeded. */
void hutch__install_clear(struct hutch__install *install);
#define HUTCH_AUTO_INSTALL HUTCH_CLEANUP(hutch__install_clear)

/* Copies the open file `from` to `path`, unless that exists. */
int hutch__install_file(struct hutch__install *install, int from, const char *path,
                        hutch_error **err);
/* Keeps git from changing the ref `name`. The caller then checks the ref's present value. */
int hutch__install_lock_branch(struct hutch__install *install, const char *name, const char *id,
                               hutch_error **err);
/* Gives the locked ref the id that it was locked with. `old_id` is "" if the ref is new. */
int hutch__install_set_branch(struct hutch__install *install, const char *name, const char *old_id,
                              const char *id, hutch_error **err);
