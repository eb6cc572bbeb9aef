/* hutch_review_diff() for paths outside the review volumes, which it compares with the checkpoint
 * or the image that the sandbox was created from. The options have been checked. */
#pragma once

#include "sandbox/sandbox.h"

/* Returns 1 if the options name such paths, and 0 if the diff is one of review volumes. It refuses
 * a mix of the two, and such paths where they cannot be compared. */
int hutch__root_diff_is_asked_for(const hutch_sandbox *sandbox, const hutch_review_options *options,
                                  hutch_error **err);
int hutch__root_diff(const hutch_sandbox *sandbox, const hutch_review_options *options,
                     char *digest, hutch_error **err);
