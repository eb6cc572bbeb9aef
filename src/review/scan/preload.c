#include "review/scan/preload.h"

#include "base/array.h"
#include "review/scan/identify.h"
#include "review/workers.h"

enum { FILES_PER_TURN = 200 };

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
            out->items[out->count].offset = offset;
            atomic_init(&out->items[out->count++].is_unchanged, false);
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
    struct hutch__preload preload;
    int (*scan)(void *context, struct hutch__preload *preload, hutch_error **err);
    void *context;
    hutch_error **err;
    int result;
};

static bool check_files(void *context, size_t first, size_t end)
{
    struct loader *loader = context;
    struct hutch__preload *preload = &loader->preload;
    HUTCH_AUTO_CURSOR(cursor, loader->volume->clone);
    for (size_t i = first; i < end; i++) {
        size_t index = preload->count - 1 - i;
        if (index < atomic_load_explicit(&preload->passed, memory_order_relaxed))
            return false;
        struct hutch__found found;
        hutch__entries_read(&loader->volume->base, preload->items[index].offset, &found.base);
        int parent = hutch__cursor_parent(&cursor, found.base.path, &found.name);
        if (hutch__stat_entry(parent, found.name, &found.status) &&
            hutch__found_is_base(&found, HUTCH_IN_CLONE))
            atomic_store_explicit(&preload->items[index].is_unchanged, true, memory_order_relaxed);
    }
    return true;
}

static void run_scan(void *context)
{
    struct loader *loader = context;
    loader->result = loader->scan(loader->context, &loader->preload, loader->err);
}

int hutch__preload_during(const struct hutch__volume *volume,
                          int (*scan)(void *context, struct hutch__preload *preload,
                                      hutch_error **err),
                          void *context, hutch_error **err)
{
    struct loader loader = { .volume = volume, .scan = scan, .context = context, .err = err };
    loader.result = list_reviewed_files(volume, &loader.preload, err);
    struct hutch__parallel_work work = { .item_count = loader.preload.count,
                                         .items_per_turn = FILES_PER_TURN,
                                         .do_items = check_files,
                                         .lead = run_scan,
                                         .context = &loader };
    if (loader.result == 0)
        hutch__work_in_parallel(&work);
    free(loader.preload.items);
    return loader.result;
}

bool hutch__preload_has_unchanged(struct hutch__preload *preload, size_t offset)
{
    size_t next = atomic_load_explicit(&preload->passed, memory_order_relaxed);
    while (next < preload->count && preload->items[next].offset < offset)
        next++;
    atomic_store_explicit(&preload->passed, next, memory_order_relaxed);
    return next < preload->count && preload->items[next].offset == offset &&
           atomic_load_explicit(&preload->items[next].is_unchanged, memory_order_relaxed);
}
