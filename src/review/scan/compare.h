/* Walking the project or the clone beside the base. Each path that either has is visited once, in
 * walk order. */
#pragma once

#include "review/scan/identify.h"
#include "review/scan/preload.h"

/* What `visit` returns if it has not failed. */
enum {
    HUTCH_VISIT_ENTER, /* go on with what lies below the path */
    HUTCH_VISIT_SKIP,
    HUTCH_VISIT_AGAIN, /* the file has changed meanwhile, so look at it once more */
    HUTCH_VISIT_STOP,
};

struct hutch__comparison {
    const struct hutch__volume *volume;
    enum hutch__tree tree;
    struct hutch__preload *preload; /* its unchanged files are not visited; may be NULL */
    int (*visit)(void *context, const struct hutch__found *found, hutch_error **err);
    /* Decides about a directory that was to be entered, but is too deep (ELOOP) or cannot be read.
     * errno has the cause. It fails, or returns HUTCH_VISIT_SKIP or HUTCH_VISIT_AGAIN. */
    int (*cannot_enter)(void *context, const struct hutch__found *found, hutch_error **err);
    void *context;
};

/* Visits `start` and what lies below it. The top directory, "", is not visited itself. */
int hutch__compare(const struct hutch__comparison *comparison, const char *start,
                   hutch_error **err);
