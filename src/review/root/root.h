/* A sandbox's own files, and those of its base, which is the checkpoint or the image that it was
 * created from. An engine supplies both trees, and keeps them from changing while they are read.
 * Neither is trusted.
 *
 * A path is absolute, and has no trailing slash, so the root directory is "". */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

enum hutch__root_tree { HUTCH_ROOT_OLD, HUTCH_ROOT_NEW };

struct hutch__root_file {
    mode_t mode;              /* 0 if there is no such file */
    int fd;                   /* of a regular file, and otherwise -1 */
    struct hutch__buf target; /* of a symbolic link */
};

void hutch__root_file_clear(struct hutch__root_file *file);
#define HUTCH_AUTO_ROOT_FILE(name)                                                                 \
    HUTCH_CLEANUP(hutch__root_file_clear) struct hutch__root_file name = { .fd = -1 }

/* A path at which the sandbox sees something else than its own files. */
struct hutch__root_mount {
    const char *target; /* it may lead through symbolic links */
    enum hutch__root_mount_kind {
        HUTCH_ROOT_VOLUME,
        HUTCH_ROOT_REVIEW_VOLUME,
        HUTCH_ROOT_TMPFS,
        HUTCH_ROOT_ENGINE_MOUNT, /* one that no option has asked for, such as /proc */
    } kind;
};

/* No operation follows a symbolic link, so a path that leads through one is missing. */
struct hutch__root {
    /* `path` is not the root directory. */
    int (*open)(void *context, enum hutch__root_tree tree, const char *path,
                struct hutch__root_file *out, hutch_error **err);
    /* Gives the entries of a directory that may differ between the trees, sorted by name. Each is
     * the old and the new mode as u32s, and the name as a string, in the form of wire/frame.h. A
     * tree that has no directory at `path` counts as having an empty one. */
    int (*list)(void *context, const char *path, struct hutch__buf *out, hutch_error **err);
    void *context;
    const struct hutch__root_mount *mounts;
    size_t mount_count;
    const char *working_directory;
};

/* A path that is being resolved in one tree. */
struct hutch__root_resolution {
    enum hutch__root_tree tree;
    struct hutch__buf path; /* the real path so far */
    /* Optional: it is called for each name that is added to `path`, with what the tree has there.
     * It fails, or returns 1 to let a symbolic link be followed, or 0 to keep it as it is. */
    int (*check)(void *context, const char *path, const struct hutch__root_file *file, bool is_last,
                 hutch_error **err);
    void *context;
};

/* Makes `path` the real path of the absolute path `given`, which need not exist. Neither ".." nor a
 * link leads above the root. Too many links or names are HUTCH_ELIMIT. */
int hutch__root_resolve(const struct hutch__root *root, struct hutch__root_resolution *resolution,
                        const char *given, hutch_error **err);
/* Removes the last name of a path, if it has one. */
void hutch__root_path_to_parent(struct hutch__buf *path);
/* Gives only the mode of any real path. */
int hutch__root_mode(const struct hutch__root *root, enum hutch__root_tree tree, const char *path,
                     mode_t *out, hutch_error **err);
