/* What can be done with all the review volumes of a sandbox. */
#pragma once

#include "review/volume.h"

struct hutch__review {
    struct hutch__volume *volumes;
    size_t count;
    const hutch_review_options *options;
    uint64_t timeout_ms; /* for one run of diff(1) */
    /* The file of review/plan.h. A start must remove it. */
    struct hutch__path marker;
    const char *trash; /* an empty directory, for apply and discard */
};

/* HUTCH_EUNAPPLIED if there is any change. */
int hutch__review_check(const struct hutch__review *review, hutch_error **err);
int hutch__review_diff(const struct hutch__review *review, char *digest, hutch_error **err);
int hutch__review_apply(const struct hutch__review *review, hutch_error **err);
int hutch__review_discard(const struct hutch__review *review, hutch_error **err);
