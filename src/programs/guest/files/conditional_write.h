/* A conditional write happens only if the file is as the caller last saw it.
 *
 * Commands in the sandbox may write to the file at any time, without a lock. If the new content
 * were renamed into place, a command that has the file open would go on writing to the old file. So
 * an existing file is checked and written in place, under a lease (F_SETLEASE) that makes every
 * other process's open() wait. If the kernel grants no lease, the write goes ahead only if it can
 * keep what other processes append, or if no other process seems to be writing. Otherwise it is
 * retried, and fails after a timeout. */
#pragma once

#include "archive/draft.h"

struct write_condition {
    enum {
        WRITE_IF_ABSENT,
        WRITE_IF_UNMODIFIED, /* The file's mtime is `modified_ms`, or the file is absent. */
        /* The file's first `length` bytes have `checksum`. The new content replaces only those
         * bytes, so anything that was appended since is kept. */
        WRITE_IF_BEGINS_WITH,
    } kind;
    int64_t modified_ms;
    uint64_t length;
    uint64_t checksum;
};

/* Writes `draft`, the file's new content, to its target if `condition` holds. On failure, this
 * returns false and records the error in `draft->walk`. */
bool conditional_write(struct hutch__draft *draft, const struct write_condition *condition);
/* Works like renameat() within `directory`, but fails with EEXIST instead of replacing anything. */
bool rename_without_replacing(int directory, const char *from, const char *to);
