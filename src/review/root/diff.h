/* The diff of a sandbox's own files against its base. Its two parts are separate, so that the
 * sandbox is held only while its files are read, and not while a pager shows the result. */
#pragma once

#include "review/pending.h"
#include "review/root/root.h"

struct hutch__root_diff {
    /* The caller sets `options`, `cancel`, `warning` and `git`. The review gets one volume, which
     * stands for a directory of the sandbox, and has no project and no clone. */
    struct hutch__review review;
    struct hutch__pending pending;
};

/* Lists the changes, and forgets those of any earlier call. */
int hutch__root_diff_read(struct hutch__root_diff *diff, const struct hutch__root *root,
                          hutch_error **err);
/* Reports them as hutch__review_diff() does. */
int hutch__root_diff_report(struct hutch__root_diff *diff, char *digest, hutch_error **err);
void hutch__root_diff_clear(struct hutch__root_diff *diff);
