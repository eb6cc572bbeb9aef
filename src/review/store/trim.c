#include "review/store/trim.h"

#include "review/directory.h"
#include "review/store/history.h"

enum {
    STEPS_MAX = 1000,
    BYTES_MAX = 1 << 30,
    /* These stay whatever their size, or a large deletion could not be undone one step later. */
    STEPS_ALWAYS_KEPT = 10,
};

struct marks {
    struct hutch__names objects;
    bool *is_used; /* for each of them */
};

static void marks_clear(struct marks *marks)
{
    hutch__names_clear(&marks->objects);
    free(marks->is_used);
}

static void mark(const struct marks *marks, const struct hutch__side *side)
{
    size_t index;
    if (hutch__side_is_hashed(side) && hutch__names_find(&marks->objects, side->hash.text, &index))
        marks->is_used[index] = true;
}

static void mark_entries(const struct marks *marks, const struct hutch__entries *entries)
{
    for (size_t offset = 0; offset < entries->size;) {
        struct hutch__entry entry;
        offset = hutch__entries_read(entries, offset, &entry);
        mark(marks, &entry.side);
    }
}

static int mark_step(const struct marks *marks, const struct hutch__review *review,
                     struct hutch__step_name name, hutch_error **err)
{
    HUTCH_AUTO_STORED_STEP(step);
    HUTCH_AUTO_DELTAS(deltas);
    HUTCH_TRY(hutch__stored_step_open(review, name, &step, err));
    HUTCH_TRY(hutch__stored_step_read(review, &step, &deltas, err));
    for (size_t i = 0; i < deltas.count; i++) {
        mark(marks, &deltas.items[i].before);
        mark(marks, &deltas.items[i].after);
    }
    return 0;
}

/* Deletes the stored versions that no base, view or step refers to, but only if it can read all of
 * those. */
static int collect_objects(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_CLEANUP(marks_clear) struct marks marks = { 0 };
    if (!hutch__names_read(review->objects, &marks.objects))
        return hutch__fail_errno(err, "cannot read '%s/objects'", review->directory);
    marks.is_used = calloc(marks.objects.count + 1, sizeof(*marks.is_used));
    if (!marks.is_used)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < review->count; i++) {
        mark_entries(&marks, &review->volumes[i].base);
        mark_entries(&marks, &review->volumes[i].view);
    }
    HUTCH_AUTO_HISTORY(history);
    HUTCH_TRY(hutch__history_list(review, &history, err));
    for (size_t i = 0; i < history.count; i++)
        HUTCH_TRY(mark_step(&marks, review, history.items[i], err));
    for (size_t i = 0; i < marks.objects.count; i++)
        if (!marks.is_used[i])
            unlinkat(review->objects, marks.objects.items[i], 0);
    return 0;
}

/* Returns how many of the oldest steps must go so that the rest is within the limits. */
static size_t count_excess(const struct hutch__history *history, size_t steps_max,
                           uint64_t bytes_max)
{
    uint64_t bytes = 0;
    for (size_t kept = 0; kept < history->count; kept++) {
        bytes += history->items[history->count - 1 - kept].bytes;
        if (kept == steps_max || (kept >= STEPS_ALWAYS_KEPT && bytes > bytes_max))
            return history->count - kept;
    }
    return 0;
}

void hutch__history_trim(const struct hutch__review *review)
{
    HUTCH_AUTO_HISTORY(history);
    if (hutch__history_list(review, &history, NULL) < 0 ||
        !count_excess(&history, STEPS_MAX, BYTES_MAX))
        return;
    /* Collecting reads every step, so a tenth more is dropped than the limits ask for. */
    size_t count = count_excess(&history, STEPS_MAX - STEPS_MAX / 10, BYTES_MAX - BYTES_MAX / 10);
    for (size_t i = 0; i < count; i++)
        hutch__history_remove(review, history.items[i]);
    collect_objects(review, NULL);
}
