/* Whole files and directories. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

/* Appends the whole file to `out`. It fails with HUTCH_ENOT_FOUND only if the file does not exist,
 * and with HUTCH_ELIMIT if `out` grows beyond `max_bytes`. */
int hutch__file_read(const char *path, size_t max_bytes, struct hutch__buf *out, hutch_error **err);
/* Writes in place, with exactly `mode`. Use it only for a file that nobody reads meanwhile. */
int hutch__file_write(const char *path, const void *bytes, size_t length, mode_t mode,
                      hutch_error **err);
/* Replaces a file atomically, so that readers see the old content or the new. `path` must contain a
 * slash. Callers must make sure that only one of them writes to a path at a time. */
int hutch__file_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                        hutch_error **err);
/* Opens a temporary file that holds `bytes`, for reading from its start. It is unlinked before it
 * is written, so no secret in it is left behind if this process is killed. The caller closes *out,
 * also after a failure. */
int hutch__file_open_unlinked(const char *directory, const void *bytes, size_t length, int *out,
                              hutch_error **err);
/* Waits until a file, or the names in a directory, are on the disk. */
int hutch__file_sync(const char *path, hutch_error **err);
/* Removes a file, and any temporary file that an interrupted hutch__file_replace() left. */
void hutch__file_remove(const char *path);
/* Whether `path` is a unix socket on which nothing listens. It is false for a path that is too long
 * for a socket address. On Linux, a caller can shorten such a path by opening its directory and
 * passing /proc/self/fd/N/NAME. */
bool hutch__file_is_stale_socket(const char *path);
/* Makes one directory with exactly `mode`; an existing one is left as it is. */
int hutch__directory_make(const char *path, mode_t mode, hutch_error **err);
/* Makes missing parents too, all private to the user. */
int hutch__directory_make_all(const char *path, hutch_error **err);

/* A directory's names that do not start with a dot, sorted. A missing directory has none. */
struct hutch__listing {
    struct dirent **entries;
    int count;
};
int hutch__listing_read(struct hutch__listing *listing, const char *path, hutch_error **err);
void hutch__listing_clear(struct hutch__listing *listing);
#define HUTCH_AUTO_LISTING HUTCH_CLEANUP(hutch__listing_clear)
