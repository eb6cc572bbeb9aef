#include "review/selection.h"

#include <string.h>

#include "base/array.h"
#include "review/directory.h"

void hutch__selection_clear(struct hutch__selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        free(selection->items[i].path);
    free(selection->items);
    *selection = (struct hutch__selection){ 0 };
}

/* Looks for the first `length` bytes of `path`. Sets *index to the item's position, or to where it
 * would be inserted. */
static enum hutch__selected search(const struct hutch__selection *selection, const char *path,
                                   size_t length, size_t *index)
{
    size_t low = 0;
    size_t high = selection->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct hutch__selected_path *item = &selection->items[middle];
        int comparison = hutch__compare_prefix_in_walk_order(path, length, item->path);
        if (comparison == 0) {
            *index = middle;
            return item->kind;
        }
        if (comparison < 0)
            high = middle;
        else
            low = middle + 1;
    }
    *index = low;
    return HUTCH_SELECTED_NOT;
}

/* Inserts or updates the item for the first `length` bytes of `path`. An existing item is never
 * downgraded to HUTCH_SELECTED_PARENT. Long lists of paths come in walk order, so an insertion
 * seldom has much to move. */
static int set_kind(struct hutch__selection *selection, const char *path, size_t length,
                    enum hutch__selected kind, hutch_error **err)
{
    size_t index;
    if (search(selection, path, length, &index) != HUTCH_SELECTED_NOT) {
        if (kind != HUTCH_SELECTED_PARENT)
            selection->items[index].kind = kind;
        return 0;
    }
    if (!HUTCH_MAKE_ROOM(selection))
        return hutch__fail_memory(err);
    char *copy = strndup(path, length);
    if (!copy)
        return hutch__fail_memory(err);
    struct hutch__selected_path *item = &selection->items[index];
    memmove(item + 1, item, (selection->count - index) * sizeof(*item));
    *item = (struct hutch__selected_path){ .path = copy, .kind = kind };
    selection->count++;
    return 0;
}

int hutch__selection_add_tree(struct hutch__selection *selection, const char *path,
                              hutch_error **err)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        HUTCH_TRY(set_kind(selection, path, (size_t)(slash - path), HUTCH_SELECTED_PARENT, err));
    return set_kind(selection, path, strlen(path), HUTCH_SELECTED_TREE, err);
}

enum hutch__selected hutch__selection_find(const struct hutch__selection *selection,
                                           const char *path)
{
    size_t index;
    return search(selection, path, strlen(path), &index);
}

static bool is_below_a_tree(const struct hutch__selection *selection, const char *path)
{
    if (*path && hutch__selection_find(selection, "") == HUTCH_SELECTED_TREE)
        return true;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        size_t index;
        if (search(selection, path, (size_t)(slash - path), &index) == HUTCH_SELECTED_TREE)
            return true;
    }
    return false;
}

bool hutch__selection_covers(const struct hutch__selection *selection, const char *path)
{
    return is_below_a_tree(selection, path) ||
           hutch__selection_find(selection, path) == HUTCH_SELECTED_TREE;
}
