/* Writes the files of an archive, which may be hostile. Below the destination every step is
 * relative to an open directory and follows no link, and the caller alone names the topmost entry.
 * A file is received as a draft, which is installed when it is whole. */
#pragma once

#include "archive/draft.h"

/* A level is an entry that has begun and not yet ended. Only a directory has a descriptor here. */
struct hutch__unpack_level {
    int fd;
    bool is_new; /* false for an existing directory, which keeps its mode and time */
    mode_t mode;
    struct timespec modified;
};

struct hutch__unpacker {
    struct hutch__walk walk;
    const char *destination;
    const char *source_name;
    /* If set, the archive is one file, which gets this mode and the present time. */
    const mode_t *write_mode;
    /* Puts a complete draft in its target's place. If NULL, hutch__replace_file() is used. */
    bool (*install)(struct hutch__draft *draft);
    /* The directory that receives the topmost entry, then each entry that has not ended. */
    struct hutch__unpack_level levels[HUTCH_TREE_DEPTH_MAX + 2];
    size_t depth;
    uint8_t kind;   /* of the innermost entry */
    char name[256]; /* of the innermost entry */
    struct hutch__draft draft;
    volatile bool is_marked;   /* the walk's marker lies in the topmost directory */
    struct hutch__buf pending; /* the start of a frame whose rest has not arrived */
};

/* If `destination` is a directory or ends in a slash, the entry goes into it as `source_name`,
 * where "." means the directory itself. If `source_name` is NULL, the entry is always named
 * `destination`. */
void hutch__unpacker_init(struct hutch__unpacker *unpacker, const char *destination,
                          const char *source_name);
void hutch__unpacker_clear(struct hutch__unpacker *unpacker);
/* Removes the marker, and the file that is not yet whole. This is safe in a signal handler. */
void hutch__unpacker_abandon(const struct hutch__unpacker *unpacker);
/* Unpacks the next bytes of the archive. Returns false and sets the walk's error if it fails. */
bool hutch__unpack(struct hutch__unpacker *unpacker, const char *bytes, size_t length);
