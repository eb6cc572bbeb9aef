/* A private directory for copies of a sandbox's object files.
 *
 * libgit2 opens files by their paths, follows links and obeys "alternates", and the sandbox may be
 * writing meanwhile. So libgit2 never sees the clone. It gets copies of the regular files that are
 * named like objects and packs, and that the host's repository lacks. */
#pragma once

#include "review/git/commits.h"
#include "review/git/repository/location.h"

struct hutch__quarantine {
    char *path;
    int fd;
    uint64_t bytes;
    uint64_t file_count;
    const hutch_cancel *cancel;
};
/* Deletes the copies. */
void hutch__quarantine_clear(struct hutch__quarantine *quarantine);
#define HUTCH_AUTO_QUARANTINE(name)                                                                \
    HUTCH_CLEANUP(hutch__quarantine_clear) struct hutch__quarantine name = { .fd = -1 }

/* Makes the directory, and copies into it from `git_dir`, which is the clone's. It waits while
 * another call uses the directory. The host need not have a repository. */
int hutch__quarantine_fill(struct hutch__quarantine *quarantine,
                           const struct hutch__repository *repository, int git_dir,
                           const struct hutch__git_location *host, hutch_error **err);
/* Copies the file at `path` in `git_dir` to the top of the directory, and gives a descriptor of the
 * copy. *out stays -1 if there is no such file. */
int hutch__quarantine_add(struct hutch__quarantine *quarantine, int git_dir, const char *path,
                          int *out, hutch_error **err);

/* Appends the fields with which each request about commits begins. `quarantine` may be NULL. */
int hutch__git_write_stores(struct hutch__buf *fields, const struct hutch__git_location *host,
                            const struct hutch__quarantine *quarantine, hutch_error **err);
