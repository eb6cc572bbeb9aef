/* Copying one file as cheaply as the file system allows. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "hutch.h"

struct hutch__file_copy {
    int from;                  /* an open regular file */
    const struct stat *status; /* of `from` */
    int directory;
    const char *name; /* must not exist */
    const hutch_cancel *cancel;
};

/* Makes the copy, which shares its blocks with the original where the file system can do that, and
 * keeps its holes. Returns a descriptor of it, or -1 with errno set, and then leaves no file. The
 * caller sets its mode, and must not write to the descriptor. */
int hutch__file_copy(const struct hutch__file_copy *copy);
/* Sets the time at which a file was last modified, unless `modified_ns` is 0. It returns false and
 * sets errno if it fails. */
bool hutch__file_set_time(int fd, uint64_t modified_ns);
