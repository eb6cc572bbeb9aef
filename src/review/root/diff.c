#include "review/root/diff.h"

#include <string.h>

#include "review/report.h"
#include "review/root/scan.h"
#include "review/scan/renames.h"

void hutch__root_diff_clear(struct hutch__root_diff *diff)
{
    hutch__pending_clear(&diff->pending);
    hutch__review_clear(&diff->review);
}

/* Replaces the review's volume, if it has one, with an empty one. */
static int start_again(struct hutch__root_diff *diff, hutch_error **err)
{
    struct hutch__review *review = &diff->review;
    struct hutch__review empty = HUTCH_NO_REVIEW;
    empty.options = review->options;
    empty.cancel = review->cancel;
    empty.warning = review->warning;
    empty.git = HUTCH_TAKE(review->git);
    hutch__root_diff_clear(diff);
    *review = empty;
    review->volumes = malloc(sizeof(*review->volumes));
    if (!review->volumes)
        return hutch__fail_memory(err);
    review->volumes[review->count++] =
        (struct hutch__volume){ .review = review, .diff_prefix = "", .project = -1, .clone = -1 };
    return hutch__pending_init(&diff->pending, review, err);
}

int hutch__root_diff_read(struct hutch__root_diff *diff, const struct hutch__root *root,
                          hutch_error **err)
{
    HUTCH_TRY(start_again(diff, err));
    return hutch__root_scan(root, diff->review.volumes, diff->pending.volumes, err);
}

int hutch__root_diff_report(struct hutch__root_diff *diff, char *digest, hutch_error **err)
{
    struct hutch__pending *pending = &diff->pending;
    HUTCH_TRY(hutch__find_renames(&pending->volumes->changes, HUTCH_IN_CLONE, err));
    HUTCH_TRY(hutch__report_diff(pending, err));
    HUTCH_TRY(hutch__report_omissions(pending, err));
    if (digest)
        memcpy(digest, hutch__pending_digest(pending, false).text, HUTCH_DIGEST_SIZE);
    return 0;
}
