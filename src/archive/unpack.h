/* Writes an archive that may be hostile. Below the destination every step is relative to an open
 * directory and follows no link, and the caller alone names the topmost entry. A file is written
 * under another name and renamed when it is whole. */
#pragma once

#include "archive/tree.h"

struct hutch__level {
    int fd;
    bool is_new; /* a directory that was there keeps its mode and time */
    mode_t mode;
    struct timespec modified;
};

struct hutch__unpacker {
    struct hutch__walk walk;
    const char *destination;
    const char *source_name;
    /* If set, the archive is one file, which gets this mode and owner and the present time. */
    const struct stat *like;
    /* The directory that receives the topmost entry, then each entry that has not ended. */
    struct hutch__level levels[HUTCH_TREE_DEPTH_MAX + 2];
    size_t depth;
    uint8_t kind;   /* of the innermost entry */
    char name[256]; /* the same */
    char draft[40]; /* its name until it is whole */
    volatile int draft_directory;
    volatile bool is_marked;
    struct hutch__buf pending;
};

/* If `destination` is a directory or ends in a slash, the entry goes into it as `source_name`,
 * where "." means the directory itself. With NULL, it is always `destination`. */
void hutch__unpacker_init(struct hutch__unpacker *unpacker, const char *destination,
                          const char *source_name);
void hutch__unpacker_clear(struct hutch__unpacker *unpacker);
/* Removes the marker, and the file that is not yet whole. Safe in a signal handler. */
void hutch__unpacker_abandon(const struct hutch__unpacker *unpacker);
/* Takes the next bytes. False sets the walk's trouble. */
bool hutch__unpack(struct hutch__unpacker *unpacker, const char *bytes, size_t length);
