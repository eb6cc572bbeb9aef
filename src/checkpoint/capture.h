/* Capturing a container's files, and the pending changes of its review volumes. */
#pragma once

#include "base/digest.h"
#include "engine/checkpoint_store.h"

struct hutch__capture {
    struct hutch__snapshot snapshot;
    /* The id of the review changes, which the container uses (review_changes.h); "" for none. */
    struct hutch__hex review_changes;
    uint64_t review_size_bytes;
};

/* The caller holds the container's lock. After a success it must call hutch__capture_end(). */
int hutch__capture_files(const struct hutch__call *call, struct hutch__container *container,
                         struct hutch__capture *out, hutch_error **err);
/* The same, with the review changes of the same moment, which are then on the disk. */
int hutch__capture_with_review(const struct hutch__call *call, struct hutch__container *container,
                               struct hutch__capture *out, hutch_error **err);
/* Deletes whatever has not become part of a checkpoint. */
void hutch__capture_end(const struct hutch__call *call, const struct hutch__container *container,
                        struct hutch__capture *capture);

/* Warns if the container's review volumes have changes, which a capture of its files leaves out. */
void hutch__capture_warn_of_review(const struct hutch__call *call,
                                   const struct hutch__container *container);
