/* Writing a draft into an existing file, so that the file keeps its links, its attributes and the
 * processes that have it open.
 *
 * The draft replaces the file's first bytes, its "head". The "tail" that follows is kept, and
 * another process may append to it meanwhile. A longer head gets its room by appending too, so that
 * the kernel keeps the two writers apart, and the tail is then moved. The file grows before any old
 * byte is overwritten, so a full disk leaves the old content. */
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
 * whole. It returns false and sets the walk's error if it fails. */
bool hutch__rewrite(struct hutch__draft *draft, int fd, off_t head_length,
                    enum hutch__shrink shrink);
