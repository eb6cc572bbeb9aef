/* A draft is a file's new content, which is received whole before the file is touched. A draft lies
 * beside its target as ".hutch-*". Where that directory cannot be written, it is a nameless
 * temporary file. */
#pragma once

#include "archive/tree.h"

#define HUTCH_KEEP_MODE ((mode_t)-1)

struct hutch__draft {
    struct hutch__walk *walk; /* receives any error, and has the path for its message */
    int directory;            /* the target's; not owned */
    const char *target;       /* its name there */
    int fd;
    char name[40];
    volatile bool is_beside; /* it has `name` in `directory` */
    /* The target gets the mode, and in a copy also the time. A copy sets them where it can, while a
     * write fails if it cannot. */
    bool is_copy;
    mode_t mode;
    struct timespec modified; /* of a copy */
};

/* The next four return false and set errno if they fail. */
bool hutch__draft_create_file(struct hutch__draft *draft);
bool hutch__draft_create_link(struct hutch__draft *draft, const char *link_target);
/* Gives a file its mode and time, and reports a write error that the system had put off. */
bool hutch__draft_finish(const struct hutch__draft *draft, mode_t default_mode);
/* Puts the draft in the target's place, with no regard for what is there. */
bool hutch__draft_rename(struct hutch__draft *draft);
/* Deletes the draft's file. This is safe in a signal handler. */
void hutch__draft_unlink(const struct hutch__draft *draft);
void hutch__draft_clear(struct hutch__draft *draft);
