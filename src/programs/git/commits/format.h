/* Parsing the bytes of commits, trees and pointers of Git LFS, and checking them as `git fsck`
 * does. libgit2's own parsers accept much that git refuses, and newer ones obey grafts. */
#pragma once

#include <git2.h>
#include <stdbool.h>

#include "wire/fields.h"

enum { ID_DIGITS = 40, LFS_ID_DIGITS = 64, LFS_POINTER_MAX_BYTES = 1024 };

/* Reads the line "`key`ID", if `in` starts with one. */
bool read_id_line(struct hutch__reader *in, const char *key, git_oid *out);
/* Returns the committer's time, or 0. `in` starts after the commit's parents. */
int64_t read_commit_time(struct hutch__reader in);

struct tree_entry {
    uint32_t mode;
    const char *name;
    git_oid id;
};
/* Returns false at the end of the tree, and also sets the reader's `failed` if it is malformed. */
bool read_tree_entry(struct hutch__reader *in, struct tree_entry *out);

/* These two return NULL for a sound object, and otherwise the end of a sentence about it. For a
 * tree, *name is then the name of the entry at fault, or "". */
const char *check_commit(struct hutch__reader in);
const char *check_tree(struct hutch__reader in, const char **name);

/* Gives the id of the large file, if the blob is a pointer to one. */
bool read_lfs_pointer(struct hutch__reader in, char out[LFS_ID_DIGITS + 1]);
