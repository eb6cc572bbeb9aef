#include "review/drop.h"

#include "review/scan/baseline.h"

struct drop {
    const struct hutch__review *review;
    const struct hutch__volume *volume;
    enum hutch__drop_reason reason;
    struct hutch__path trash;
};

int hutch__drop_check(const struct hutch__volume *volume, hutch_error **err)
{
    const struct hutch__selection *selection = &volume->selection;
    const struct hutch__source *source = volume->source;
    for (size_t i = 0; i < selection->count; i++)
        if (hutch__selection_is_outermost(selection, &selection->items[i]))
            HUTCH_TRY(source->ops->check_drop(source, selection->items[i].path, err));
    return 0;
}

static int empty_trash(const struct drop *drop, hutch_error **err)
{
    const struct hutch__review *review = drop->review;
    if (unlink(drop->trash.text) == 0 || errno == ENOENT)
        return 0;
    if (drop->reason == HUTCH_DROP_APPLIED_MANY)
        return review->delete_tree_later(review->context, drop->trash.text, err);
    return review->delete_tree(review->context, drop->trash.text, err);
}

static int drop_everything(const struct drop *drop, hutch_error **err)
{
    struct hutch__source *source = drop->volume->source;
    if (source->root >= 0)
        HUTCH_TRY(source->ops->drop_all(source, drop->trash.text, err));
    hutch__baseline_remove(drop->volume);
    HUTCH_TRY(empty_trash(drop, err));
    /* The changes are gone, so it is too late to cancel. A failure, as on a full disk, is ignored,
     * because the next start records a baseline that is missing. */
    hutch__baseline_renew(drop->volume, NULL, NULL);
    return 0;
}

/* The path may lie in a directory of another of the sandbox's users, as after `sudo mkdir`. */
static int drop_path(const struct drop *drop, const struct hutch__drop_request *request,
                     hutch_error **err)
{
    const struct hutch__review *review = drop->review;
    const struct hutch__source *source = drop->volume->source;
    if (source->ops->drop(source, request, NULL) == 0)
        return 0;
    if (review->take_over)
        HUTCH_TRY(review->take_over(review->context, drop->volume, err));
    return source->ops->drop(source, request, err);
}

static int drop_selected_paths(const struct drop *drop, hutch_error **err)
{
    const struct hutch__volume *volume = drop->volume;
    const struct hutch__selection *selection = &volume->selection;
    bool is_discard = drop->reason == HUTCH_DROP_DISCARDED;
    for (size_t i = 0; i < selection->count; i++) {
        if (!hutch__selection_is_outermost(selection, &selection->items[i]))
            continue;
        struct hutch__drop_request request = { .path = selection->items[i].path,
                                               .project = volume->project,
                                               .trash = drop->trash.text,
                                               .restores_parents = is_discard };
        HUTCH_TRY(drop_path(drop, &request, err));
        HUTCH_TRY(empty_trash(drop, err));
    }
    /* The changes are gone, so it is too late to cancel. */
    int r = hutch__baseline_renew(volume, NULL, drop->review->warning);
    if (r < 0)
        hutch__error_wrap(drop->review->warning, r,
                          "the paths are %s, but a later apply may wrongly call them conflicts",
                          is_discard ? "discarded" : "applied");
    /* After a failure an apply keeps its `pending` file (see recovery.h), so that the next call
     * tries again. A discard has no such file, and only warns. */
    return is_discard ? 0 : r;
}

int hutch__drop_selection(const struct hutch__review *review, const struct hutch__volume *volume,
                          enum hutch__drop_reason reason, hutch_error **err)
{
    struct drop drop = { .review = review,
                         .volume = volume,
                         .reason = reason,
                         .trash = hutch__volume_state_file(volume, "trash") };
    /* A call that was killed may have left something in the trash. */
    HUTCH_TRY(empty_trash(&drop, err));
    if (!volume->selection.count || hutch__baseline_needs_recording(volume))
        return 0;
    if (hutch__selection_covers(&volume->selection, ""))
        return drop_everything(&drop, err);
    return drop_selected_paths(&drop, err);
}
