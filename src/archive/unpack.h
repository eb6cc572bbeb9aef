/* Writes the files of an archive, which may be hostile; wire/files.h describes the format. Below
 * the destination, every name is opened relative to an open directory, and no symbolic link is
 * followed. The topmost entry gets its name from the caller, never from the archive. A file is
 * received as a draft (see draft.h), which is put in place when it is whole. */
#pragma once

#include "archive/draft.h"
#include "archive/spelling.h"

/* A level is an entry that has begun and not yet ended. Only a directory has a descriptor here. */
struct hutch__unpack_level {
    int fd;
    bool is_new; /* false for an existing directory, which keeps its mode and time */
    mode_t mode;
    struct timespec modified;
    struct hutch__spellings *spellings; /* read when a name in the directory is first found taken */
};

struct hutch__unpacker {
    struct hutch__walk walk;
    const char *destination;
    const char *source_name;
    /* This is set for a plain write, and NULL for a copy. If it is set, the archive must be one
     * file, which gets this mode and the current time instead of those in the archive. */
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

/* If `destination` is a directory or ends in a slash, the topmost entry goes into it as
 * `source_name`, where "." means the directory itself; a NULL `source_name` makes such a
 * destination an error. Otherwise the topmost entry is named `destination`. */
void hutch__unpacker_init(struct hutch__unpacker *unpacker, const char *destination,
                          const char *source_name);
void hutch__unpacker_clear(struct hutch__unpacker *unpacker);
/* Removes the marker file (see struct hutch__walk), and the draft of any file that is still being
 * received. This is safe in a signal handler. */
void hutch__unpacker_abandon(const struct hutch__unpacker *unpacker);
/* Unpacks the next bytes of the archive. Returns false and sets the walk's error if it fails. */
bool hutch__unpack(struct hutch__unpacker *unpacker, const char *bytes, size_t length);
