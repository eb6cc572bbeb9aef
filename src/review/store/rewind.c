#include "review/store/rewind.h"

#include <string.h>

#include "base/array.h"
#include "review/directory.h"

void hutch__rewind_clear(struct hutch__rewind *rewind)
{
    free(rewind->items);
    hutch__deltas_clear(&rewind->deltas);
    *rewind = (struct hutch__rewind){ 0 };
}

/* A delta, with what matters of its step. */
struct past_delta {
    size_t index; /* among the rewind's deltas */
    const struct hutch__delta *delta;
    bool is_of_first_step;
    bool is_from_host;
    bool moves_head;
    enum hutch__step_effect effect;
};

struct past {
    struct past_delta *items;
    size_t count;
    size_t capacity;
};

static void past_clear(struct past *past)
{
    free(past->items);
}

static int read_step(const struct hutch__review *review, const struct hutch__step_range *range,
                     size_t index, struct past *past, struct hutch__rewind *out, hutch_error **err)
{
    HUTCH_AUTO_STORED_STEP(step);
    HUTCH_TRY(hutch__stored_step_open(review, range->history->items[index], &step, err));
    HUTCH_TRY(hutch__stored_step_read(review, &step, &out->deltas, err));
    bool is_from_host = strcmp(step.step.kind, HUTCH_STEP_HOST) == 0;
    out->passes_host_step |= is_from_host;
    out->passes_undo |= strcmp(step.step.kind, HUTCH_STEP_UNDO) == 0;
    struct past_delta item = { .is_of_first_step = index == range->first,
                               .is_from_host = is_from_host,
                               .moves_head = step.moves_head,
                               .effect = step.effect };
    if (item.is_of_first_step && range->restores_project)
        item.effect = HUTCH_EFFECT_NONE;
    for (item.index = past->count; item.index < out->deltas.count; item.index++) {
        if (!HUTCH_MAKE_ROOM(past))
            return hutch__fail_memory(err);
        past->items[past->count++] = item;
    }
    return 0;
}

/* Sorts by volume and path, and the deltas of one path from the newest to the oldest. */
static int compare_past_deltas(const void *one_item, const void *other_item)
{
    const struct past_delta *one = one_item;
    const struct past_delta *other = other_item;
    if (one->delta->volume != other->delta->volume)
        return one->delta->volume < other->delta->volume ? -1 : 1;
    int by_path = hutch__compare_in_walk_order(one->delta->path, other->delta->path);
    if (by_path != 0 || one->index == other->index)
        return by_path;
    return one->index > other->index ? -1 : 1;
}

/* A file that was too large to read may be named differently by two steps. */
static bool may_be_equal(const struct hutch__side *one, const struct hutch__side *other)
{
    if (hutch__side_is_hashed(one) && hutch__side_is_hashed(other))
        return hutch__sides_equal(one, other);
    return one->mode == other->mode && one->size == other->size;
}

/* Returns false if the file has also changed outside the steps, as an ignored one does. It may then
 * have got an edit of the host's, and its earlier base is not known. */
static bool rewind_view(const struct past_delta *past, size_t count,
                        struct hutch__rewound_path *out)
{
    struct hutch__side present = hutch__volume_viewed(out->volume, out->path);
    bool is_complete = true;
    for (size_t i = 0; i < count; i++) {
        const struct hutch__delta *delta = past[i].delta;
        if (delta->place != HUTCH_DELTA_VIEW)
            continue;
        if (!may_be_equal(out->view ? out->view : &present, &delta->after))
            is_complete = false;
        out->view = &delta->before;
    }
    return is_complete;
}

/* Between an apply and its undo, the base had work that the host no longer has. With that base a
 * refresh would revert the sandbox's work, so the one from after the undo stays. */
static struct hutch__side rewind_base(struct hutch__side base, const struct past_delta *past,
                                      size_t count)
{
    bool is_in_undone_apply = false;
    for (size_t i = 0; i < count; i++) {
        if (past[i].delta->place == HUTCH_DELTA_VIEW)
            continue;
        if (past[i].effect != HUTCH_EFFECT_NONE)
            is_in_undone_apply = past[i].effect == HUTCH_EFFECT_UNAPPLIES;
        if (past[i].delta->place != HUTCH_DELTA_BASE || past[i].effect == HUTCH_EFFECT_UNAPPLIES)
            continue;
        /* The host edited this file while the apply was in effect, so its earlier base is unknown.
         */
        base = is_in_undone_apply ? HUTCH_LOST_SIDE : past[i].delta->before;
    }
    return base;
}

static bool has_host_commits(const struct past_delta *past, size_t count)
{
    bool has_commits = false;
    for (size_t i = 0; i < count; i++) {
        if (past[i].delta->place != HUTCH_DELTA_VIEW && !past[i].is_from_host)
            return false;
        has_commits |= past[i].moves_head;
    }
    return has_commits;
}

static struct hutch__rewound_path rewind_path(const struct past_delta *past, size_t count)
{
    struct hutch__rewound_path path = { .volume = past->delta->volume, .path = past->delta->path };
    struct hutch__entry base;
    hutch__entries_find(&path.volume->base, path.path, &base);
    path.base = rewind_base(base.side, past, count);
    if (rewind_view(past, count, &path))
        path.has_host_commits = has_host_commits(past, count);
    else if (hutch__side_has_content(&path.base))
        path.base = HUTCH_LOST_SIDE;
    for (size_t i = 0; i < count; i++) {
        const struct hutch__delta *delta = past[i].delta;
        if (past[i].is_of_first_step && delta->place == HUTCH_DELTA_BASE)
            path.first_of_base = delta;
        if (past[i].is_of_first_step && delta->place == HUTCH_DELTA_PROJECT)
            path.first_of_project = delta;
    }
    return path;
}

int hutch__rewind_steps(const struct hutch__review *review, const struct hutch__step_range *range,
                        struct hutch__rewind *out, hutch_error **err)
{
    HUTCH_CLEANUP(past_clear) struct past past = { 0 };
    for (size_t i = range->first; i < range->end; i++)
        HUTCH_TRY(read_step(review, range, i, &past, out, err));
    if (!past.count)
        return 0;
    for (size_t i = 0; i < past.count; i++)
        past.items[i].delta = &out->deltas.items[i];
    qsort(past.items, past.count, sizeof(*past.items), compare_past_deltas);
    for (size_t i = 0; i < past.count;) {
        const struct hutch__delta *delta = past.items[i].delta;
        size_t end = i + 1;
        while (end < past.count && past.items[end].delta->volume == delta->volume &&
               strcmp(past.items[end].delta->path, delta->path) == 0)
            end++;
        if (!HUTCH_MAKE_ROOM(out))
            return hutch__fail_memory(err);
        out->items[out->count++] = rewind_path(&past.items[i], end - i);
        i = end;
    }
    return 0;
}
