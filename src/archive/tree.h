/* What packing and unpacking share. */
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
    /* A file of this name lies in the destination during a copy, by which the packer knows it when
     * a volume shows it inside the source. NULL for none. */
    const char *marker;
    struct hutch__buf path; /* of the current entry; for people only */
    uint64_t bytes;
    bool finished;
    struct hutch__trouble trouble;
};

void hutch__walk_enter(struct hutch__walk *walk, const char *name);
void hutch__walk_leave(struct hutch__walk *walk);
void hutch__walk_advance(struct hutch__walk *walk, size_t bytes);
/* These two return false. The first takes its cause from errno. */
bool hutch__walk_fail(struct hutch__walk *walk, const char *action);
bool hutch__walk_refuse(struct hutch__walk *walk, enum hutch__failure failure, const char *why);
bool hutch__walk_refuse_special_file(struct hutch__walk *walk, const char *why);
bool hutch__walk_check_depth(struct hutch__walk *walk, size_t depth);

/* Appends the OPEN frame of `name` in `directory`, whose status is given. False sets errno. */
bool hutch__tree_describe(struct hutch__buf *out, int directory, const char *name,
                          const struct stat *status);
/* Opens a regular file and nothing else, so that no FIFO or device can block or be stirred. */
int hutch__tree_open_file(struct hutch__walk *walk, int directory, const char *name, int flags);
/* Reports a failed write that a network filesystem has put off, as close() would. It also ends this
 * process's locks on the file. False sets errno. */
bool hutch__flush(int fd);
/* Like `mkdir -p`. False sets errno. */
bool hutch__tree_make_directories(const char *path);
