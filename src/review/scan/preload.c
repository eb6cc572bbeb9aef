#include "review/scan/preload.h"

#include "base/array.h"
#include "review/scan/identify.h"
#include "review/workers.h"

enum { FILES_PER_TURN = 250 };

static int list_reviewed_files(const struct hutch__volume *volume, struct hutch__preload *out,
                               hutch_error **err)
{
    for (size_t offset = 0; offset < volume->base.size;) {
        struct hutch__entry entry;
        size_t next = hutch__entries_read(&volume->base, offset, &entry);
        enum hutch__verdict verdict = HUTCH_VERDICT_IGNORED;
        if (!S_ISDIR(entry.side.mode)) {
            if (!HUTCH_MAKE_ROOM(out))
                return hutch__fail_memory(err);
            out->items[out->count++] = (struct hutch__preloaded){ .offset = offset };
        } else if (!hutch__is_under_git(entry.path) && hutch__path_is_plain(entry.path)) {
            HUTCH_TRY(hutch__rules_judge(volume->rules, entry.path, true, &verdict, err));
        }
        size_t past = next;
        if (S_ISDIR(entry.side.mode) && verdict != HUTCH_VERDICT_REVIEWED)
            past = hutch__entries_seek_past(&volume->base, entry.path);
        /* A damaged base need not be in order. */
        offset = past > next ? past : next;
    }
    return 0;
}

struct loader {
    const struct hutch__volume *volume;
    struct hutch__preload *preload;
};

static bool check_files(void *context, unsigned thread, size_t first, size_t end)
{
    (void)thread;
    const struct loader *loader = context;
    HUTCH_AUTO_CURSOR(cursor, loader->volume->clone);
    for (size_t i = first; i < end; i++) {
        struct hutch__preloaded *file = &loader->preload->items[i];
        struct hutch__found found;
        hutch__entries_read(&loader->volume->base, file->offset, &found.base);
        int parent = hutch__cursor_parent(&cursor, found.base.path, &found.name);
        file->is_unchanged = hutch__stat_entry(parent, found.name, &found.status) &&
                             hutch__found_is_base(&found, HUTCH_IN_CLONE);
    }
    return true;
}

int hutch__preload_clone(const struct hutch__volume *volume, struct hutch__preload *out,
                         hutch_error **err)
{
    HUTCH_TRY(list_reviewed_files(volume, out, err));
    struct loader loader = { .volume = volume, .preload = out };
    struct hutch__parallel_work work = { .item_count = out->count,
                                         .items_per_turn = FILES_PER_TURN,
                                         .work = check_files,
                                         .context = &loader };
    hutch__work_in_parallel(&work);
    return 0;
}

void hutch__preload_clear(struct hutch__preload *preload)
{
    free(preload->items);
    *preload = (struct hutch__preload){ 0 };
}
