/* A source of changes is the place where an engine keeps what a sandbox has written to one review
 * volume. This interface is all that review/ knows of it. overlay/source.c implements it. The
 * "project" is the host directory that the volume shows.
 *
 * A source is a tree on the host that has the shape of the project. Its directories, files and
 * symbolic links are ordinary ones, so they are opened and read through descriptors, starting at
 * `root`. Where the source has no entry, the sandbox sees the project's own file, unless a
 * directory of the source above that path hides the project's content; see hides().
 *
 * Each `directory` below is a descriptor of one of the source's directories. A `path` is relative,
 * and has no "." parts and no extra slashes. */
#pragma once

#include "base/error.h"
#include "review/directory.h"

struct hutch__source {
    const struct hutch__source_ops *ops;
    int root; /* -1 while the tree does not exist, which means that there are no changes */
};

struct hutch__source_entry {
    bool is_deleted;    /* the source records that the sandbox has deleted this name */
    struct stat status; /* its mode is 0 if the name is deleted or has no entry */
};

struct hutch__drop_request {
    const char *path;
    int project; /* a descriptor of the project's top directory */
    /* An unused path in the volume's state directory. What is dropped moves there, and the caller
     * then deletes it. */
    const char *trash;
    /* Directories on the way to `path` that the sandbox has deleted are brought back, empty. */
    bool restores_parents;
};

struct hutch__source_ops {
    /* Sets `root`. It is called again whenever another process may have dropped the whole tree. */
    int (*open)(struct hutch__source *source, hutch_error **err);
    void (*free)(struct hutch__source *source);

    /* list() and stat() treat a `directory` of -1 as an empty directory. They return false and set
     * errno if they fail. list() includes the names that the sandbox has deleted. */
    bool (*list)(const struct hutch__source *source, int directory, struct hutch__names *out);
    bool (*stat)(const struct hutch__source *source, int directory, const char *name,
                 struct hutch__source_entry *out);
    /* Whether a directory below `root` hides all that the project has at its path. */
    bool (*hides)(const struct hutch__source *source, int directory);
    /* Whether a directory began as a copy of the project's, and was not made by the sandbox. */
    bool (*is_copy)(const struct hutch__source *source, int directory);

    /* Fails if `path` cannot be dropped without dropping one of its parents. It changes nothing. */
    int (*check_drop)(const struct hutch__source *source, const char *path, hutch_error **err);
    /* Forgets the changes at a path and below it, so that the sandbox sees the project's files
     * there again. What is dropped moves to the trash in one rename, so a kill never leaves half a
     * tree in the source. The sandbox must be stopped. */
    int (*drop)(const struct hutch__source *source, const struct hutch__drop_request *request,
                hutch_error **err);
    /* Works like drop() for the whole tree, and sets `root` to -1. It must work on a full disk. */
    int (*drop_all)(struct hutch__source *source, const char *trash, hutch_error **err);
};

static inline bool hutch__source_entry_exists(const struct hutch__source_entry *entry)
{
    return entry->is_deleted || entry->status.st_mode;
}
