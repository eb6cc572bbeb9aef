/* The file system calls that Linux and macOS spell differently. False sets errno. */
#pragma once

#include <stdbool.h>

/* Swaps two names of one directory in one step. EOPNOTSUPP if its file system cannot. */
bool hutch__exchange_names(int directory, const char *one, const char *other);
/* Renames within one directory, and fails with EEXIST instead of replacing anything. */
bool hutch__rename_to_free_name(int directory, const char *from, const char *to);
/* Waits until all that was written to the file system of `fd` is on its disk. One such call is far
 * quicker than an fsync() for each of thousands of files. */
bool hutch__sync_file_system(int fd);
