/* What can be done with the review volumes of a sandbox, which may be running. volume.h describes
 * the objects, and hutch.h the calls. The functions are in verbs/. The review must be open. Each
 * call that looks at a project first recovers from any apply that was interrupted. */
#pragma once

#include "review/volume.h"

/* Gives the sandbox the host's later edits; see clone/refresh.h. */
int hutch__review_refresh(struct hutch__review *review, hutch_error **err);
/* Fails with HUTCH_EUNAPPLIED, and says what would be lost, if there is a change or a commit that
 * the host does not have. */
int hutch__review_check_unchanged(struct hutch__review *review, hutch_error **err);
/* The same, for a call that is about to delete the clones. */
struct hutch__deletion {
    const char *verb; /* "destroy" or "reset" */
    /* The work that the clones were given from saved changes is not lost; see saved/inherited.h. */
    bool keeps_inherited;
};
int hutch__review_check_deletion(struct hutch__review *review,
                                 const struct hutch__deletion *deletion, hutch_error **err);
/* The same, but changes to files do not count. */
int hutch__review_check_commits(struct hutch__review *review, hutch_error **err);

/* `digest` may be NULL. */
int hutch__review_diff(struct hutch__review *review, char *digest, hutch_error **err);
int hutch__review_apply(struct hutch__review *review, hutch_error **err);
int hutch__review_discard(struct hutch__review *review, hutch_error **err);
int hutch__review_branch(struct hutch__review *review, const char *name, hutch_branch_fn visit,
                         hutch_error **err);
int hutch__review_history(struct hutch__review *review, hutch_step_fn visit, void *user_data,
                          hutch_error **err);
int hutch__review_undo(struct hutch__review *review, hutch_error **err);
