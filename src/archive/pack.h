/* Reads a file or a tree as an archive, a piece at a time; wire/files.h describes the format. The
 * source itself is followed if it is a symbolic link, but links below it are not. */
#pragma once

#include <dirent.h>

#include "archive/tree.h"

struct hutch__packer {
    struct hutch__walk walk;
    const char *source;
    DIR *directories[HUTCH_TREE_DEPTH_MAX];
    size_t depth;
    int file;
    bool begun;
    struct hutch__buf chunk;
};

/* `source` is the path to pack. struct hutch__walk explains `marker`, which must not be NULL. */
void hutch__packer_init(struct hutch__packer *packer, const char *source, const char *marker);
void hutch__packer_clear(struct hutch__packer *packer);
/* Appends the next piece, or nothing once the walk has finished. It returns false and sets the
 * walk's error if it fails. */
bool hutch__pack(struct hutch__packer *packer, struct hutch__buf *out);
