#include "review/store/deltas.h"

#include <string.h>

#include "base/array.h"

int hutch__deltas_add(struct hutch__deltas *deltas, struct hutch__delta delta, const char *path,
                      hutch_error **err)
{
    if (!HUTCH_MAKE_ROOM(deltas))
        return hutch__fail_memory(err);
    delta.path = strdup(path);
    if (!delta.path)
        return hutch__fail_memory(err);
    deltas->items[deltas->count++] = delta;
    return 0;
}

int hutch__deltas_add_base(struct hutch__deltas *deltas, struct hutch__volume *volume,
                           const struct hutch__entry *entry, hutch_error **err)
{
    struct hutch__entry base;
    hutch__entries_find(&volume->base, entry->path, &base);
    struct hutch__delta delta = {
        .place = HUTCH_DELTA_BASE, .volume = volume, .before = base.side, .after = entry->side
    };
    memcpy(delta.stamps, entry->stamps, sizeof(delta.stamps));
    return hutch__deltas_add(deltas, delta, entry->path, err);
}

void hutch__deltas_clear(struct hutch__deltas *deltas)
{
    for (size_t i = 0; i < deltas->count; i++)
        free(deltas->items[i].path);
    free(deltas->items);
    *deltas = (struct hutch__deltas){ 0 };
}

static int list_view(const struct hutch__volume *volume, struct hutch__entry_list *out,
                     hutch_error **err)
{
    for (size_t offset = 0; offset < volume->view.size;) {
        struct hutch__entry entry;
        offset = hutch__entries_read(&volume->view, offset, &entry);
        HUTCH_TRY(hutch__entry_list_add(out, entry, err));
    }
    return 0;
}

/* An entry that equals the base's is still worth keeping if its stamp saves reading the file. */
static bool is_implied_by_base(const struct hutch__volume *volume, const struct hutch__entry *entry)
{
    struct hutch__entry base;
    hutch__entries_find(&volume->base, entry->path, &base);
    uint64_t stamp = entry->stamps[HUTCH_IN_CLONE];
    return hutch__sides_equal(&entry->side, &base.side) &&
           (!stamp || stamp == base.stamps[HUTCH_IN_CLONE]);
}

/* Replaces the view with the sorted entries, or with those that the base does not imply. */
static int write_view(struct hutch__volume *volume, const struct hutch__entry_list *entries,
                      bool keeps_all, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    for (size_t i = 0; i < entries->count; i++)
        if (keeps_all || !is_implied_by_base(volume, &entries->items[i].entry))
            hutch__entry_append_record(&text, &entries->items[i].entry);
    struct hutch__path path = hutch__volume_state_file(volume, HUTCH_VIEW_NAME);
    HUTCH_TRY(hutch__entries_replace(path.text, &volume->view, &text, err));
    hutch__entries_clear(&volume->view);
    return text.length ? hutch__entries_open(&volume->view, path.text, err) : 0;
}

static struct hutch__entry entry_after(const struct hutch__delta *delta)
{
    struct hutch__entry entry = { .path = delta->path, .side = delta->after };
    memcpy(entry.stamps, delta->stamps, sizeof(entry.stamps));
    return entry;
}

/* Lists the edits of the base, and adds to `view` what the base has implied for those paths. */
static int list_base_edits(const struct hutch__volume *volume, const struct hutch__deltas *deltas,
                           struct hutch__entry_list *edits, struct hutch__entry_list *view,
                           hutch_error **err)
{
    for (size_t i = 0; i < deltas->count; i++) {
        const struct hutch__delta *delta = &deltas->items[i];
        if (delta->volume != volume || delta->place != HUTCH_DELTA_BASE)
            continue;
        HUTCH_TRY(hutch__entry_list_add(edits, entry_after(delta), err));
        struct hutch__entry old;
        hutch__entries_find(&volume->base, delta->path, &old);
        old.stamps[HUTCH_IN_PROJECT] = 0;
        if (!hutch__sides_equal(&old.side, &delta->after))
            HUTCH_TRY(hutch__entry_list_add(view, old, err));
    }
    hutch__entry_list_sort(edits);
    return 0;
}

static int commit_volume(struct hutch__volume *volume, const struct hutch__deltas *deltas,
                         hutch_error **err)
{
    HUTCH_AUTO_ENTRY_LIST(edits);
    HUTCH_AUTO_ENTRY_LIST(view);
    /* A later entry of `view` wins over an earlier one. */
    HUTCH_TRY(list_base_edits(volume, deltas, &edits, &view, err));
    HUTCH_TRY(list_view(volume, &view, err));
    for (size_t i = 0; i < deltas->count; i++) {
        const struct hutch__delta *delta = &deltas->items[i];
        if (delta->volume == volume && delta->place == HUTCH_DELTA_VIEW)
            HUTCH_TRY(hutch__entry_list_add(&view, entry_after(delta), err));
    }
    hutch__entry_list_sort(&view);
    if (edits.count) {
        /* This view is right under either base, in case the next writes do not happen. */
        HUTCH_TRY(write_view(volume, &view, true, err));
        HUTCH_TRY(hutch__entries_write(hutch__volume_state_file(volume, HUTCH_BASE_NAME).text,
                                       &volume->base, &edits, err));
        HUTCH_TRY(hutch__volume_reload(volume, err));
    }
    return write_view(volume, &view, false, err);
}

int hutch__deltas_commit(struct hutch__review *review, const struct hutch__deltas *deltas,
                         hutch_error **err)
{
    for (size_t i = 0; deltas->count && i < review->count; i++)
        HUTCH_TRY(commit_volume(&review->volumes[i], deltas, err));
    return 0;
}
