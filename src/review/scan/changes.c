#include "review/scan/changes.h"

#include <string.h>

#include "base/array.h"
#include "review/directory.h"
#include "review/store/objects.h"

enum { CHANGES_MAX = 1000000 };

void hutch__changes_clear(struct hutch__changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        free(changes->items[i].path);
        free(changes->items[i].path_in_target);
        free(changes->items[i].old_text);
        free(changes->items[i].new_text);
    }
    free(changes->items);
    *changes = (struct hutch__changes){ 0 };
}

int hutch__changes_append(struct hutch__changes *changes, struct hutch__change change,
                          const char *path, hutch_error **err)
{
    if (changes->count == CHANGES_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "there are more than a million changes; name some paths, or have the "
                           "project's .gitignore leave some out");
    if (!HUTCH_MAKE_ROOM(changes))
        return hutch__fail_memory(err);
    change.path = strdup(path);
    if (!change.path)
        return hutch__fail_memory(err);
    changes->items[changes->count++] = change;
    return 0;
}

void hutch__changes_compact(struct hutch__changes *changes)
{
    size_t kept = 0;
    for (size_t i = 0; i < changes->count; i++)
        if (changes->items[i].path)
            changes->items[kept++] = changes->items[i];
    changes->count = kept;
}

static int compare_changes(const void *first, const void *second)
{
    return hutch__compare_in_walk_order(((const struct hutch__change *)first)->path,
                                        ((const struct hutch__change *)second)->path);
}

void hutch__changes_sort(struct hutch__changes *changes)
{
    if (changes->count)
        qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
}

static int compare_path_with_change(const void *path, const void *change)
{
    return hutch__compare_in_walk_order(path, ((const struct hutch__change *)change)->path);
}

struct hutch__change *hutch__changes_find(const struct hutch__changes *changes, const char *path)
{
    if (!changes->count)
        return NULL;
    return bsearch(path, changes->items, changes->count, sizeof(*changes->items),
                   compare_path_with_change);
}

bool hutch__changes_has_child(const struct hutch__changes *changes, size_t index)
{
    return index + 1 < changes->count &&
           hutch__path_within(changes->items[index + 1].path, changes->items[index].path);
}

bool hutch__change_read(const struct hutch__change *change, struct hutch__side *side,
                        enum hutch__tree tree, struct hutch__buf *text)
{
    if (!change->has_texts) {
        struct hutch__version version = {
            .volume = change->volume, .side = side, .tree = tree, .path = change->path
        };
        return hutch__version_read(&version, text, -1);
    }
    const char *kept = side == &change->old ? change->old_text : change->new_text;
    if (kept)
        hutch__buf_append(text, kept, (size_t)side->size);
    if (text->failed)
        errno = ENOMEM;
    return !text->failed;
}
