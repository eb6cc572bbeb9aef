/* Finding the files of a repository, on the host and in a sandbox's clone. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/* Both are real paths. They differ in a linked worktree, which has its own index and shares the
 * rest with the main one. */
struct hutch__git_directories {
    char *own;
    char *common;
};

/* Finds the repository whose work tree has its top at `top`. It returns 0, or an errno value:
 * ENOENT if there is none, and EBADMSG if a .git file leads to none. */
int hutch__git_directories_find(struct hutch__git_directories *out, const char *top);
void hutch__git_directories_clear(struct hutch__git_directories *directories);
/* Opens the git directory of the repository at `path` in the clone, or returns -1. That of a
 * submodule is named by a .git file. Nothing outside the clone is opened, and no link followed. */
int hutch__open_git_directory_in_clone(int clone, const char *path);
