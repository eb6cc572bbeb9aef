/* The calls that only look: a diff, the diff of one step, and the history. */
#include <string.h>

#include "review/record.h"
#include "review/recovery.h"
#include "review/report.h"
#include "review/review.h"
#include "review/scan/renames.h"
#include "review/store/history.h"
#include "review/user_paths.h"

/* Lists the selected deltas of one place as changes. */
static int list_deltas(const struct hutch__deltas *deltas, enum hutch__delta_place place,
                       struct hutch__pending *out, hutch_error **err)
{
    for (size_t i = 0; i < deltas->count; i++) {
        const struct hutch__delta *delta = &deltas->items[i];
        if (delta->place != place ||
            !hutch__selection_covers(&delta->volume->selection, delta->path))
            continue;
        struct hutch__change change = { .volume = delta->volume,
                                        .old = delta->before,
                                        .new = delta->after };
        size_t index = (size_t)(delta->volume - out->review->volumes);
        HUTCH_TRY(hutch__changes_append(&out->volumes[index].changes, change, delta->path, err));
    }
    return 0;
}

static int list_step(struct hutch__review *review, struct hutch__pending *out, hutch_error **err)
{
    bool is_recorded;
    HUTCH_TRY(hutch__record_background(review, NULL, &is_recorded, err));
    HUTCH_AUTO_HISTORY(history);
    HUTCH_AUTO_STORED_STEP(step);
    HUTCH_AUTO_DELTAS(deltas);
    size_t index;
    HUTCH_TRY(hutch__history_list(review, &history, err));
    HUTCH_TRY(hutch__history_find(&history, review->options->step, &index, err));
    HUTCH_TRY(hutch__stored_step_open(review, history.items[index], &step, err));
    HUTCH_TRY(hutch__stored_step_read(review, &step, &deltas, err));
    HUTCH_TRY(hutch__select_paths(review, err));
    HUTCH_TRY(hutch__pending_init(out, review, err));
    /* A step that has written to the host is shown as what it did there. */
    HUTCH_TRY(list_deltas(&deltas, HUTCH_DELTA_PROJECT, out, err));
    if (!hutch__pending_count(out))
        HUTCH_TRY(list_deltas(&deltas, HUTCH_DELTA_VIEW, out, err));
    for (size_t i = 0; i < review->count; i++) {
        struct hutch__changes *changes = &out->volumes[i].changes;
        hutch__changes_sort(changes);
        HUTCH_TRY(hutch__find_renames(changes, HUTCH_IN_CLONE, err));
    }
    return 0;
}

int hutch__review_diff(struct hutch__review *review, char *digest, hutch_error **err)
{
    HUTCH_AUTO_PENDING(pending);
    HUTCH_TRY(hutch__review_recover(review, err));
    if (review->options->flags & HUTCH_REVIEW_STEP) {
        HUTCH_TRY(list_step(review, &pending, err));
    } else {
        HUTCH_TRY(hutch__select_existing_paths(review, err));
        HUTCH_TRY(hutch__pending_list(review, HUTCH_TO_SHOW, &pending, err));
        HUTCH_TRY(hutch__pending_plan(&pending, HUTCH_ON_CONFLICT_LEAVE, err));
    }
    HUTCH_TRY(hutch__report_diff(&pending, err));
    HUTCH_TRY(hutch__report_omissions(&pending, err));
    if (digest)
        memcpy(digest, hutch__pending_digest(&pending, false).text, HUTCH_DIGEST_SIZE);
    return 0;
}

int hutch__review_history(struct hutch__review *review, hutch_step_fn visit, void *user_data,
                          hutch_error **err)
{
    bool is_recorded;
    HUTCH_TRY(hutch__record_background(review, NULL, &is_recorded, err));
    HUTCH_AUTO_HISTORY(history);
    HUTCH_TRY(hutch__history_list(review, &history, err));
    HUTCH_AUTO_FREE struct hutch__stored_step *steps = calloc(history.count + 1, sizeof(*steps));
    if (!steps)
        return hutch__fail_memory(err);
    int r = 0;
    for (size_t i = 0; r == 0 && i < history.count; i++)
        r = hutch__stored_step_open(review, history.items[i], &steps[i], err);
    hutch__review_unlock(review);
    for (size_t i = 0; i < history.count; i++) {
        if (r == 0)
            visit(user_data, &steps[i].step);
        hutch__stored_step_clear(&steps[i]);
    }
    return r;
}
