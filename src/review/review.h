/* What can be done with all the review volumes of a sandbox. Each of these calls first puts right
 * what an interrupted apply has left. */
#pragma once

#include "review/changes.h"
#include "state/lock.h"

struct hutch__review {
    struct hutch__volume *volumes;
    size_t count;
    const hutch_review_options *options;
    uint64_t timeout_ms; /* for one run of diff(1) */
    /* Deletes a tree that has left a layer, whoever owns its files. If it `is_large`, the deleting
     * may go on after the call. */
    int (*delete_tree)(const void *context, const char *path, bool is_large, hutch_error **err);
    const void *context;
    struct hutch__lock_wait wait; /* for the projects' lock */
    hutch_error **warning;        /* receives a doubt about a call that succeeds; may be NULL */
};

/* The sandbox must not start before this has succeeded. */
int hutch__review_recover(const struct hutch__review *review, hutch_error **err);
/* HUTCH_EUNAPPLIED if there is any change. */
int hutch__review_check(const struct hutch__review *review, hutch_error **err);
int hutch__review_diff(const struct hutch__review *review, char *digest, hutch_error **err);
/* The sandbox must be stopped for these two, unless the options have HUTCH_REVIEW_CHECK_ONLY. */
int hutch__review_apply(const struct hutch__review *review, hutch_error **err);
int hutch__review_discard(const struct hutch__review *review, hutch_error **err);
