/* The parts that packing and unpacking share: the state of a walk over a tree, its errors, and some
 * helpers for files. */
#pragma once

#include <sys/stat.h>

#include "archive/error.h"
#include "wire/files.h"

enum {
    HUTCH_TREE_DEPTH_MAX = 200, /* each level holds a descriptor */
    HUTCH_TREE_CHUNK = 128 << 10,
};

/* The state of a pass over a tree. Either callback may be NULL. */
struct hutch__walk {
    void (*on_progress)(void *context, const char *path, uint64_t bytes);
    void (*on_skipped)(void *context, const char *path);
    void *context;
    /* The name of a file that the unpacker keeps in the destination during a copy. If the packer
     * meets that file, the destination lies inside the source, by way of a volume, and the copy
     * would never end. An unpacker's marker may be NULL. */
    const char *marker;
    struct hutch__buf path; /* of the current entry; only for messages */
    uint64_t bytes;
    bool finished;
    struct hutch__archive_error error;
};

/* hutch__walk_enter() appends a name to the walk's path, and hutch__walk_leave() removes it. */
void hutch__walk_enter(struct hutch__walk *walk, const char *name);
void hutch__walk_leave(struct hutch__walk *walk);
/* Counts bytes that were copied, and reports the progress. */
void hutch__walk_advance(struct hutch__walk *walk, size_t bytes);
/* The next three functions set the walk's error, and return false. hutch__walk_fail() takes the
 * cause from errno. `why` continues a sentence that begins with the path. */
bool hutch__walk_fail(struct hutch__walk *walk, const char *action);
bool hutch__walk_refuse(struct hutch__walk *walk, enum hutch__failure failure, const char *why);
bool hutch__walk_refuse_special_file(struct hutch__walk *walk, const char *why);
/* Returns false and sets the walk's error if the tree is too deep. */
bool hutch__walk_check_depth(struct hutch__walk *walk, size_t depth);

/* Appends the OPEN frame that begins an archive's entry (see wire/files.h) for `name` in
 * `directory`, whose status is given. It returns false and sets errno if it fails. */
bool hutch__tree_describe(struct hutch__buf *out, int directory, const char *name,
                          const struct stat *status);
/* Opens a regular file and nothing else, since opening a FIFO or a device can block or have
 * side effects. It returns -1 and sets the walk's error if it fails. */
int hutch__tree_open_file(struct hutch__walk *walk, int directory, const char *name, int flags);
/* Closes a duplicate of `fd`, to learn of a write error that a network filesystem reports only on
 * close(). This also releases this process's fcntl() locks on the file. Returns false and sets
 * errno if it fails. */
bool hutch__flush(int fd);
/* Works like `mkdir -p`. It returns false and sets errno if it fails. */
bool hutch__tree_make_directories(const char *path);
