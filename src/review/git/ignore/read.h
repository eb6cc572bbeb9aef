/* Reading a file that decides what is ignored. */
#pragma once

#include "base/buf.h"

/* Appends a regular file to `out`. `flags` is 0 or O_NOFOLLOW. It returns 0, or an errno value:
 * ENOENT if there is no regular file, and EFBIG if it has more than `max_bytes`. */
int hutch__read_regular_file(int directory, const char *path, int flags, size_t max_bytes,
                             struct hutch__buf *out);
/* Does the same for a regular file that has just been opened. */
int hutch__read_open_file(int fd, size_t max_bytes, struct hutch__buf *out);
/* Appends what follows `prefix` in the first line of a small file, and fails in the same way. A
 * line without that prefix gives EINVAL. */
int hutch__read_first_line(int directory, const char *path, int flags, const char *prefix,
                           struct hutch__buf *out);
