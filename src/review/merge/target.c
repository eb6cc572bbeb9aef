#include "review/merge/target.h"

#include <string.h>

#include "base/array.h"

struct hutch__target hutch__target_of(struct hutch__volume *volume, enum hutch__tree tree,
                                      enum hutch__reading reading)
{
    return (struct hutch__target){
        .volume = volume,
        .tree = tree,
        .reading = reading,
        .cursor = { .root = hutch__volume_root(volume, tree), .parent = -1 },
    };
}

void hutch__target_clear(struct hutch__target *target)
{
    hutch__cursor_clear(&target->cursor);
    for (size_t i = 0; i < target->listed.count; i++) {
        hutch__buf_clear(&target->listed.items[i].path);
        hutch__names_clear(&target->listed.items[i].names);
    }
    free(target->listed.items);
    hutch__buf_clear(&target->misspelled);
}

static int is_spelled_so(struct hutch__target *target, const struct hutch__found *found, bool *out,
                         hutch_error **err)
{
    size_t depth = hutch__path_depth(found->path);
    while (target->listed.count <= depth) {
        if (!HUTCH_MAKE_ROOM(&target->listed))
            return hutch__fail_memory(err);
        target->listed.items[target->listed.count++] = (struct hutch__listed_directory){ 0 };
    }
    struct hutch__buf *listed = &target->listed.items[depth].path;
    struct hutch__names *names = &target->listed.items[depth].names;
    size_t length = (size_t)(found->name - found->path);
    size_t index;
    bool is_current =
        listed->length == length && memcmp(hutch__buf_text(listed), found->path, length) == 0;
    *out = is_current && hutch__names_find(names, found->name, &index);
    if (*out)
        return 0;
    hutch__names_clear(names);
    hutch__path_pop(listed, 0);
    hutch__buf_append(listed, found->path, length);
    if (listed->failed)
        return hutch__fail_memory(err);
    if (!hutch__names_read(found->directory, names))
        return hutch__fail_to_read(found->path, err);
    *out = hutch__names_find(names, found->name, &index);
    return 0;
}

int hutch__target_look(struct hutch__target *target, const char *path, struct hutch__write *out,
                       hutch_error **err)
{
    *out = (struct hutch__write){ .volume = target->volume,
                                  .path = (char *)path,
                                  .content_tree = hutch__other_tree(target->tree) };
    if (target->misspelled.length && hutch__path_within(path, target->misspelled.data))
        return 0;
    struct hutch__found found;
    struct hutch__side side;
    HUTCH_TRY(
        hutch__look_at(target->volume, &target->cursor, target->reading, path, &found, &side, err));
    if (!found.status.st_mode)
        return 0;
    bool is_same_name = false;
    HUTCH_TRY(is_spelled_so(target, &found, &is_same_name, err));
    if (is_same_name) {
        out->old = side;
        out->stamp = hutch__stamp_of(&found.status);
        out->device = found.status.st_dev;
        out->inode = found.status.st_ino;
        return 0;
    }
    out->twin_inode = found.status.st_ino;
    hutch__path_pop(&target->misspelled, 0);
    hutch__path_push(&target->misspelled, path);
    return target->misspelled.failed ? hutch__fail_memory(err) : 0;
}
