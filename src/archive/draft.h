/* A draft holds the new content for a file, its "target", and is received whole before the target
 * is touched. A draft lies in its target's directory as ".hutch-*". Where that directory cannot be
 * written, it is an unlinked temporary file instead. */
#pragma once

#include "archive/tree.h"

#define HUTCH_KEEP_MODE ((mode_t)-1)

struct hutch__draft {
    struct hutch__walk *walk; /* receives any error, and has the path for its message */
    int directory;            /* the directory that holds the target; not owned */
    const char *target;       /* the target's name in `directory` */
    int fd;
    char name[40];
    volatile bool is_beside; /* the draft exists as `name` in `directory` */
    /* True if the draft is part of a copy, as by `hutch cp`, and false for a plain write. A copy
     * gives the target `mode` and `modified`, and ignores a failure to do so. A plain write sets
     * only `mode`, and fails if it cannot set that on a file that it writes in place. */
    bool is_copy;
    mode_t mode;
    struct timespec modified; /* the modification time; only a copy uses it */
};

/* The next four functions return false and set errno if they fail. */
bool hutch__draft_create_file(struct hutch__draft *draft);
bool hutch__draft_create_link(struct hutch__draft *draft, const char *link_target);
/* Gives the draft its mode and time, and reports any delayed write error. `default_mode` is used if
 * the draft's mode is HUTCH_KEEP_MODE. */
bool hutch__draft_finish(const struct hutch__draft *draft, mode_t default_mode);
/* Puts the draft in the target's place, with no regard for what is there. */
bool hutch__draft_rename(struct hutch__draft *draft);
/* Deletes the draft's file. This is safe in a signal handler. */
void hutch__draft_unlink(const struct hutch__draft *draft);
void hutch__draft_clear(struct hutch__draft *draft);
