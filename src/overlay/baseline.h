/* What hutch 0.1.0 recorded about the project of a review volume, which it kept as an overlay. That
 * tells which paths the host has changed since the sandbox began to work on them.
 *
 * The file `baseline` has a record for each path: its mode, inode, size, link count, mtime and
 * ctime in hex, the path, and a NUL. The records are in walk order (see review/directory.h). The
 * file `pending` exists while an apply has not ended, and has "MODE HASH:PATH" and a NUL for each
 * of its paths. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "base/error.h"

struct hutch__overlay_baseline {
    struct hutch__buf records;
    struct hutch__buf pending;
};

/* Reads the two files from `directory`. A missing one counts as empty. */
int hutch__overlay_baseline_read(struct hutch__overlay_baseline *baseline, const char *directory,
                                 hutch_error **err);
void hutch__overlay_baseline_clear(struct hutch__overlay_baseline *baseline);
/* Returns the type and the permissions that the path had, or 0 if it did not exist. */
mode_t hutch__overlay_baseline_mode(const struct hutch__overlay_baseline *baseline,
                                    const char *path);
/* Whether `now`, whose mode is 0 for a missing file, is still the file that was recorded. */
bool hutch__overlay_baseline_matches(const struct hutch__overlay_baseline *baseline,
                                     const char *path, const struct stat *now);
