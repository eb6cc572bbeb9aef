/* Writing a draft into an existing file, which so keeps its links, its attributes and the processes
 * that have it open.
 *
 * The draft replaces the file's head, and the tail that follows is kept. Another process may append
 * all the while. The file grows by appending too, so the kernel keeps the two apart, and the tail
 * is then moved. It grows before any old byte is overwritten, so a full disk leaves the old
 * content. */
#pragma once

#include "archive/draft.h"

enum hutch__shrink {
    /* A write that is appended in the instant before the truncation is lost. */
    HUTCH_SHRINK_BY_TRUNCATING,
    /* The filesystem cuts blocks out of the head, which loses nothing. */
    HUTCH_SHRINK_BY_COLLAPSING,
};

/* Whether the file's filesystem can shrink it by collapsing. */
bool hutch__rewrite_can_collapse(int fd);
/* `fd` is open for reading and writing. Signals that ask the process to end wait until the file is
 * whole. False sets the walk's trouble. */
bool hutch__rewrite(struct hutch__draft *draft, int fd, off_t head_length,
                    enum hutch__shrink shrink);
