/* What an engine does for review volumes. */
#pragma once

#include "engine/engine.h"

struct hutch__review_job {
    enum {
        HUTCH_REVIEW_CHECK,   /* fails with HUTCH_EUNAPPLIED if there are changes */
        HUTCH_REVIEW_RECOVER, /* only puts right an interrupted apply, as all the others do first */
        HUTCH_REVIEW_DIFF,
        HUTCH_REVIEW_APPLY, /* these two need a stopped container, unless they only check */
        HUTCH_REVIEW_DISCARD,
    } action;
    hutch_review_options options;
    char *digest;          /* for a diff to fill; may be NULL */
    hutch_error **warning; /* for a doubt about a success; may be NULL */
};

struct hutch__review_ops {
    int (*act)(const struct hutch__call *call, const struct hutch__container *container,
               const struct hutch__review_job *job, hutch_error **err);
};
