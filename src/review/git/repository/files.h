/* Reading and removing the files of a git directory that a sandbox may be writing to. Each path is
 * relative to a descriptor, no symbolic link is followed in any part of it, and only regular files
 * are opened. A `directory` of -1 stands for an empty one. */
#pragma once

#include "base/digest.h"
#include "review/directory.h"

/* These two return -1 and set errno if they fail. EINVAL means a file of another type. */
int hutch__git_open_file(int directory, const char *path, struct stat *status);
int hutch__git_open_directory(int directory, const char *path);
/* Whether there is an entry of any type. */
bool hutch__git_has_entry(int directory, const char *path);
/* Appends a file of at most 64 MiB. A missing file counts as an empty one. */
int hutch__git_read_file(int directory, const char *path, struct hutch__buf *out,
                         hutch_error **err);
/* Makes the error for an `action`, such as "read", on `path` that has just set errno. */
int hutch__git_fail_file(const char *action, const char *path, hutch_error **err);
/* Removes an entry and all below it, unless it is missing. It returns false and sets errno if it
 * fails. */
bool hutch__git_remove(int directory, const char *name);

/* Gives the two ids of a file's content: that of its blob, and that under which Git LFS keeps it.
 */
struct hutch__content_ids {
    struct hutch__hex blob;
    struct hutch__hex lfs;
};
/* Reads `size` bytes of `fd`. It returns false and sets errno if it fails. */
bool hutch__git_hash_file(int fd, off_t size, const hutch_cancel *cancel,
                          struct hutch__content_ids *out);
struct hutch__hex hutch__git_hash_blob(const char *bytes, size_t length);
