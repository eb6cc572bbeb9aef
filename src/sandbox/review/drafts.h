/* The draft of a review: the new clones that a reset makes beside the old ones, so that a failure
 * leaves those as they were. A draft never holds anything that has to be kept. Only the holder of
 * the container's lock uses it. */
#pragma once

#include "engine/review_ops.h"

/* This directory lies among an engine's reviews. No container can have its name. */
#define HUTCH_DRAFTS_NAME ".drafts"

/* Does what hutch__review_from_container() does, but for the container's draft. */
int hutch__draft_describe(const struct hutch__call *call, const struct hutch__container *container,
                          struct hutch__review *out, hutch_error **err);
/* Makes the draft the container's review, whose directory must exist. The old review may then be
 * the draft. */
int hutch__draft_put_in_place(const struct hutch__call *call, const char *container_name,
                              hutch_error **err);
/* What cannot be deleted is left for a prune. */
void hutch__draft_delete(const struct hutch__call *call, const char *container_name);
/* Deletes the drafts of resets that were killed. */
int hutch__drafts_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err);
