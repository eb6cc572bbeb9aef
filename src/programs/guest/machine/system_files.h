/* Changing the files of the container's own root file system. Nothing here touches a mount, since
 * that may be a directory or a file of the host's. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buf.h"

/* Returns whether the path exists, and lies on the same mount as "/". */
bool system_path_is_own(const char *path);
/* mkdir(), which also works in "/" for a root without the capability DAC_OVERRIDE. Podman and some
 * images give "/" the mode 0555. */
int system_mkdir(const char *path, mode_t mode);
/* Reads a regular file of at most 1 MiB, and takes a missing file for an empty one. It follows no
 * link, because the guest can read files that commands cannot. */
bool system_file_read(const char *path, struct hutch__buf *out);
/* Replaces a file in /etc atomically, and keeps its mode. */
bool system_file_replace(const char *path, const struct hutch__buf *content);
