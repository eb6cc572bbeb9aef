/* Writing a draft into an existing file, so that the file keeps its links, its attributes and the
 * processes that have it open.
 *
 * The draft replaces the file's first bytes, its "head". The "tail" that follows is kept, and
 * another process may append to it meanwhile. To make room for a longer head, padding is appended
 * with O_APPEND, which cannot overwrite what that process appends, and the tail is then moved up
 * over the padding. The file grows before any old byte is overwritten, so a full disk leaves the
 * old content. */
#pragma once

#include "archive/draft.h"

/* How the file is made shorter if the draft is shorter than the head. */
enum hutch__shrink {
    /* The tail is moved down, and the file is truncated. What another process appends in the
     * instant before the truncation is lost. */
    HUTCH_SHRINK_BY_TRUNCATING,
    /* The filesystem cuts blocks out of the head (FALLOC_FL_COLLAPSE_RANGE), which loses no
     * appended data. If that call fails, the file is truncated after all. */
    HUTCH_SHRINK_BY_COLLAPSING,
};

/* Whether the file's filesystem can shrink it by collapsing. */
bool hutch__rewrite_can_collapse(int fd);
/* Replaces the first `head_length` bytes of the file `fd` with the draft. `fd` must be open for
 * writing, and also for reading if there is a tail to move. SIGHUP, SIGINT and SIGTERM are blocked
 * in this thread meanwhile. It returns false and sets the error in `draft->walk` if it fails. */
bool hutch__rewrite(struct hutch__draft *draft, int fd, off_t head_length,
                    enum hutch__shrink shrink);
