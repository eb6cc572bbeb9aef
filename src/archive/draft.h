/* A file's new content, which is received whole before the file is touched. A draft lies beside its
 * target as ".hutch-*". Where that directory cannot be written, it is a nameless temporary file. */
#pragma once

#include "archive/tree.h"

#define HUTCH_KEEP_MODE ((mode_t)-1)

struct hutch__draft {
    struct hutch__walk *walk; /* takes the failure, and has the path for it */
    int directory;            /* the target's; not owned */
    const char *target;       /* its name there */
    int fd;
    char name[40];
    volatile bool is_beside; /* it has `name` in `directory` */
    /* What the target gets. A copy sets these where it can, while a write fails if it cannot. */
    bool is_copy;
    mode_t mode;
    struct timespec modified; /* of a copy */
};

/* These return false and set errno. */
bool hutch__draft_create_file(struct hutch__draft *draft);
bool hutch__draft_create_link(struct hutch__draft *draft, const char *link_target);
/* Gives a file its mode and time, and reports a write error that the system had put off. */
bool hutch__draft_finish(const struct hutch__draft *draft, mode_t default_mode);
/* Puts the draft in the target's place, with no regard for what is there. */
bool hutch__draft_rename(struct hutch__draft *draft);
/* Safe in a signal handler. */
void hutch__draft_unlink(const struct hutch__draft *draft);
void hutch__draft_clear(struct hutch__draft *draft);
