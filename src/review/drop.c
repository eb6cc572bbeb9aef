#include "review/drop.h"

#include "review/layer.h"
#include "review/selection.h"

int hutch__drop_check(const struct hutch__volume *volume, hutch_error **err)
{
    const char *path;
    json_t *wanted;
    json_object_foreach(volume->wanted, path, wanted)
        if (hutch__is_outermost(volume, path))
            HUTCH_TRY(hutch__layer_check_drop(volume, path, err));
    return 0;
}

/* What is dropped is first renamed to `trash`, so that a kill never leaves half a tree in the
 * layer.
 */
static int empty_trash(const struct hutch__review *review, const char *trash, bool is_large,
                       hutch_error **err)
{
    if (unlink(trash) == 0 || errno == ENOENT)
        return 0;
    return review->delete_tree(review->context, trash, is_large, err);
}

/* The paths have gone, so it is too late to cancel. */
static int renew_baseline(const struct hutch__volume *volume, hutch_error **err)
{
    struct hutch__volume uncancellable = *volume;
    uncancellable.cancel = NULL;
    return hutch__baseline_renew(&uncancellable, err);
}

static int drop_everything(const struct hutch__review *review, struct hutch__volume *volume,
                           const char *trash, bool is_large, hutch_error **err)
{
    if (volume->upper >= 0)
        HUTCH_TRY(hutch__layer_drop_all(volume, trash, err));
    hutch__baseline_remove(volume);
    HUTCH_TRY(empty_trash(review, trash, is_large, err));
    /* If the disk is still full, the next start records the baseline. */
    renew_baseline(volume, NULL);
    return 0;
}

int hutch__drop_wanted(const struct hutch__review *review, struct hutch__volume *volume,
                       enum hutch__drop_reason reason, hutch_error **err)
{
    bool is_discard = reason == HUTCH_DROP_DISCARDED;
    bool is_large = reason == HUTCH_DROP_APPLIED_MANY;
    struct hutch__path trash = hutch__path("%s/trash", volume->directory.text);
    HUTCH_TRY(empty_trash(review, trash.text, is_large, err));
    if (!json_object_size(volume->wanted) || hutch__baseline_is_due(volume))
        return 0;
    if (hutch__volume_covers(volume, ""))
        return drop_everything(review, volume, trash.text, is_large, err);
    const char *path;
    json_t *wanted;
    json_object_foreach(volume->wanted, path, wanted) {
        if (!hutch__is_outermost(volume, path))
            continue;
        HUTCH_TRY(hutch__layer_drop(volume, path, trash.text, is_discard, err));
        HUTCH_TRY(empty_trash(review, trash.text, is_large, err));
    }
    int r = renew_baseline(volume, review->warning);
    if (r < 0)
        hutch__error_wrap(review->warning, r,
                          "the paths are %s, but a later apply may wrongly call them conflicts",
                          is_discard ? "discarded" : "applied");
    /* A failure makes an apply keep its note, so that the next call tries again. */
    return is_discard ? 0 : r;
}
