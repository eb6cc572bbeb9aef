/* Reading the files that decide what is ignored from a sandbox's root or its base. An int result is
 * 0 or an errno value, as with the functions for the host in git/ignore/. */
#pragma once

#include "review/git/ignore/config.h"
#include "review/git/ignore/index.h"
#include "review/git/ignore/repositories.h"
#include "review/root/root.h"

/* Appends the base's file `name`, which is absolute or starts at the real path `directory`. Links
 * are followed within the base, unless `flags` is O_NOFOLLOW and `name` is a single name. */
int hutch__root_read_ignore_file(const struct hutch__root *root, const char *directory,
                                 const char *name, int flags, struct hutch__buf *out);
/* Reads the config of a repository of the base, unless `common_directory` is NULL. It returns false
 * if memory runs out. */
bool hutch__root_read_config(const struct hutch__root *root, const char *common_directory,
                             struct hutch__ignore_config *out);
/* See hutch__git_directories_find(). */
int hutch__root_find_repository(const struct hutch__root *root, enum hutch__root_tree tree,
                                const char *top, struct hutch__git_directories *out);
/* See hutch__index_read(). */
int hutch__root_read_index(const struct hutch__root *root, enum hutch__root_tree tree,
                           const char *git_directory, struct hutch__index *index, size_t max_bytes);
