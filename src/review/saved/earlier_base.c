#include "review/saved/earlier_base.h"

#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "review/clone/checkout.h"
#include "review/merge/target.h"
#include "review/saved/blobs.h"
#include "review/saved/git_objects.h"
#include "review/store/objects.h"

/* A path that the host has changed since the saved base. */
struct difference {
    struct hutch__entry earlier; /* its path points into one of the two bases */
    size_t tree_length;          /* of the ignored tree that it lies in, or 0 */
    bool is_changed;             /* by the sandbox too */
    bool must_go_back;           /* or it would be in the way of a change */
    bool stays;
};

struct restorer {
    struct hutch__volume *volume;
    const struct hutch__saved_volume *saved;
    struct hutch__host_drift *drift;
    /* The objects that the host has deleted come back in a pass of their own, since the earlier
     * versions of other files may be found only in them. */
    bool is_object_pass;
    bool has_restored_objects;
    struct {
        struct difference *items; /* in walk order */
        size_t count;
        size_t capacity;
    } list;
    struct hutch__cursor clone;
    struct hutch__buf tree; /* for hutch__classify_path() */
    /* The last path at which the clone has a directory that must go with all that it holds. */
    const char *replaced;
    const char *hidden; /* the last path that is not compared, nor anything below it */
};

static void restorer_clear(struct restorer *restorer)
{
    free(restorer->list.items);
    hutch__cursor_clear(&restorer->clone);
    hutch__buf_clear(&restorer->tree);
}

static bool is_known_to_be_same(const struct hutch__entry *one, const struct hutch__entry *other)
{
    if (one->side.mode != other->side.mode)
        return false;
    if (!hutch__side_has_content(&one->side))
        return true;
    if (hutch__side_is_hashed(&one->side) && hutch__side_is_hashed(&other->side))
        return hutch__sides_equal(&one->side, &other->side);
    uint64_t stamp = one->stamps[HUTCH_IN_PROJECT];
    return stamp && stamp == other->stamps[HUTCH_IN_PROJECT];
}

static bool reads_the_same(struct restorer *restorer, const struct hutch__entry *earlier,
                           const struct hutch__side *present)
{
    if (!hutch__side_is_hashed(&earlier->side) || hutch__side_is_hashed(present) ||
        earlier->side.mode != present->mode || earlier->side.size != present->size)
        return false;
    struct hutch__found found;
    struct hutch__side side;
    return hutch__look_at(restorer->volume, &restorer->clone, HUTCH_READ_HASH, earlier->path,
                          &found, &side, NULL) == 0 &&
           hutch__sides_equal(&side, &earlier->side);
}

/* Whether the host's own files must not keep a directory at the path of this change. */
static bool replaces_directory(const struct hutch__entry *change, const struct hutch__side *earlier)
{
    return hutch__side_has_content(&change->side) || hutch__side_has_content(earlier) ||
           (!change->side.mode && strcmp(hutch__path_last_name(change->path), ".git") == 0);
}

/* Whether `path` lies in the "objects" of its .git, and the clone has that directory. */
static bool is_in_object_directory(const struct restorer *restorer, const char *path)
{
    struct hutch__path objects = hutch__path("%s/objects", restorer->tree.data);
    struct hutch__entry present;
    hutch__entries_find(&restorer->volume->base, objects.text, &present);
    return S_ISDIR(present.side.mode) && hutch__path_is_in_tree(path, objects.text);
}

static int compare_path(struct restorer *restorer, const struct hutch__entry *earlier,
                        const struct hutch__entry *present, hutch_error **err)
{
    const struct hutch__saved_volume *saved = restorer->saved;
    const char *path = earlier->path;
    if (hutch__volume_hides(restorer->volume, path))
        restorer->hidden = path;
    if (restorer->hidden && hutch__path_is_in_tree(path, restorer->hidden))
        return 0;
    struct hutch__entry change;
    struct difference difference = { .earlier = *earlier };
    difference.is_changed = hutch__entries_find(&saved->changes, path, &change);
    bool is_replaced = restorer->replaced && hutch__path_is_in_tree(path, restorer->replaced);
    if (!is_replaced && difference.is_changed && S_ISDIR(present->side.mode) &&
        replaces_directory(&change, &earlier->side))
        restorer->replaced = path;
    if (is_known_to_be_same(earlier, present))
        return 0;

    restorer->drift->exists = true;
    difference.must_go_back = is_replaced || hutch__saved_changes_in(saved, path);
    enum hutch__path_kind kind;
    HUTCH_TRY(hutch__classify_path(restorer->volume, earlier->side.mode ? earlier : present,
                                   &restorer->tree, &kind, err));
    if (kind == HUTCH_PATH_IGNORED)
        difference.tree_length = restorer->tree.length;
    bool is_missing_object = !present->side.mode && hutch__is_immutable_object(earlier, kind);
    if (is_missing_object && !difference.must_go_back &&
        !hutch__object_exists(&saved->store, &earlier->side))
        return hutch__saved_fail_damaged(saved->directory, err);
    bool is_missing_directory = !present->side.mode && S_ISDIR(earlier->side.mode);
    if (restorer->is_object_pass &&
        (kind != HUTCH_PATH_GIT_OBJECT || present->side.mode || difference.is_changed ||
         is_replaced || !is_in_object_directory(restorer, path)))
        return 0;
    bool is_left_alone =
        (kind == HUTCH_PATH_GIT_OBJECT && !is_missing_object && !is_missing_directory) ||
        (kind == HUTCH_PATH_IGNORED && !hutch__saved_changes_in(saved, restorer->tree.data));
    if ((is_left_alone && !difference.must_go_back) ||
        reads_the_same(restorer, earlier, &present->side))
        return 0;
    if (!HUTCH_MAKE_ROOM(&restorer->list))
        return hutch__fail_memory(err);
    restorer->list.items[restorer->list.count++] = difference;
    return 0;
}

static int list_differences(struct restorer *restorer, hutch_error **err)
{
    const struct hutch__entries *earlier_base = &restorer->saved->base;
    const struct hutch__entries *present_base = &restorer->volume->base;
    size_t earlier_offset = 0;
    size_t present_offset = 0;
    while (earlier_offset < earlier_base->size || present_offset < present_base->size) {
        struct hutch__entry earlier = { 0 };
        struct hutch__entry present = { 0 };
        size_t next_earlier = earlier_offset;
        size_t next_present = present_offset;
        if (earlier_offset < earlier_base->size)
            next_earlier = hutch__entries_read(earlier_base, earlier_offset, &earlier);
        if (present_offset < present_base->size)
            next_present = hutch__entries_read(present_base, present_offset, &present);
        int order = earlier.path ? -1 : 1;
        if (earlier.path && present.path)
            order = hutch__compare_in_walk_order(earlier.path, present.path);
        if (order > 0)
            earlier = (struct hutch__entry){ .path = present.path };
        else
            earlier_offset = next_earlier;
        if (order < 0)
            present = (struct hutch__entry){ .path = earlier.path };
        else
            present_offset = next_present;
        if (!earlier.path || !hutch__path_is_plain(earlier.path))
            return hutch__saved_fail_damaged(restorer->saved->directory, err);
        HUTCH_TRY(compare_path(restorer, &earlier, &present, err));
    }
    return 0;
}

/* Stores each earlier version that can be had in the clone's own review. */
static int fetch_versions(const struct restorer *restorer, hutch_error **err)
{
    const struct hutch__saved_volume *saved = restorer->saved;
    const struct hutch__review *review = restorer->volume->review;
    HUTCH_AUTO_ENTRY_LIST(blobs);
    for (size_t i = 0; i < restorer->list.count; i++) {
        const struct hutch__entry *earlier = &restorer->list.items[i].earlier;
        struct hutch__entry blob;
        if (!hutch__side_has_content(&earlier->side) ||
            hutch__object_exists(review, &earlier->side))
            continue;
        if (hutch__entries_find(&saved->blobs, earlier->path, &blob))
            HUTCH_TRY(hutch__entry_list_add(&blobs, blob, err));
        if (!hutch__object_exists(&saved->store, &earlier->side))
            continue;
        struct hutch__side copied = earlier->side;
        if (!hutch__object_store(review, saved->store.objects, earlier->side.hash.text, &copied))
            return hutch__fail_to_read(earlier->path, err);
        if (!hutch__sides_equal(&copied, &earlier->side))
            return hutch__saved_fail_damaged(saved->directory, err);
    }
    return hutch__blobs_fetch(restorer->volume, saved, &blobs, restorer->has_restored_objects, err);
}

static bool is_lost(const struct restorer *restorer, const struct difference *difference)
{
    const struct hutch__side *side = &difference->earlier.side;
    return !difference->is_changed && hutch__side_has_content(side) &&
           !hutch__object_exists(restorer->volume->review, side);
}

/* Returns the index after the last difference that has to go back together with that at `first`. */
static size_t end_of_group(const struct restorer *restorer, size_t first)
{
    const struct difference *items = restorer->list.items;
    size_t length = items[first].tree_length;
    size_t end = first + 1;
    while (length && end < restorer->list.count && items[end].tree_length == length &&
           strncmp(items[end].earlier.path, items[first].earlier.path, length) == 0)
        end++;
    return end;
}

/* A refresh gives an edit of the host the present time, so that a build notices it. */
static void touch(struct restorer *restorer, const char *path)
{
    const char *name;
    int parent = hutch__cursor_parent(&restorer->clone, path, &name);
    if (parent >= 0)
        utimensat(parent, name, NULL, AT_SYMLINK_NOFOLLOW);
}

static int mark_what_stays(struct restorer *restorer, hutch_error **err)
{
    struct difference *items = restorer->list.items;
    for (size_t first = 0, end; first < restorer->list.count; first = end) {
        end = end_of_group(restorer, first);
        bool has_lost = false;
        for (size_t i = first; !has_lost && i < end; i++)
            has_lost = is_lost(restorer, &items[i]);
        if (!has_lost)
            continue;
        for (size_t i = first; i < end; i++)
            items[i].stays = !items[i].must_go_back || is_lost(restorer, &items[i]);
        const char *path = items[first].earlier.path;
        size_t tree_length = items[first].tree_length;
        if (!tree_length && hutch__side_is_hashed(&items[first].earlier.side))
            touch(restorer, path);
        char **example = tree_length ? &restorer->drift->kept_tree : &restorer->drift->kept_file;
        if (!*example)
            *example = strndup(path, tree_length ? tree_length : strlen(path));
        if (!*example)
            return hutch__fail_memory(err);
    }
    return 0;
}

static int plan(const struct restorer *restorer, struct hutch__writes *writes, hutch_error **err)
{
    HUTCH_AUTO_TARGET clone =
        hutch__target_of(restorer->volume, HUTCH_IN_CLONE, HUTCH_READ_NOTHING);
    for (size_t i = 0; i < restorer->list.count; i++) {
        const struct difference *difference = &restorer->list.items[i];
        if (difference->stays)
            continue;
        struct hutch__write write;
        HUTCH_TRY(hutch__target_look(&clone, difference->earlier.path, &write, err));
        /* The sandbox's version is about to take this place. */
        if (!difference->is_changed || !hutch__side_has_content(&difference->earlier.side))
            write.new = difference->earlier.side;
        HUTCH_TRY(hutch__writes_append(writes, write, difference->earlier.path, err));
    }
    return hutch__writes_complete(writes, 0, HUTCH_IN_CLONE, err);
}

static int write_base(const struct restorer *restorer, const struct hutch__writes *writes,
                      hutch_error **err)
{
    struct hutch__volume *volume = restorer->volume;
    HUTCH_AUTO_ENTRY_LIST(edits);
    for (size_t i = 0; i < restorer->list.count; i++) {
        const struct difference *difference = &restorer->list.items[i];
        const struct hutch__write *write =
            hutch__writes_find(writes, 0, writes->count, difference->earlier.path);
        if (difference->is_changed || (write && !write->is_skipped))
            HUTCH_TRY(hutch__entry_list_add(&edits, difference->earlier, err));
    }
    HUTCH_TRY(hutch__entries_write(hutch__volume_state_file(volume, HUTCH_BASE_NAME).text,
                                   &volume->base, &edits, err));
    return hutch__volume_reload(volume, err);
}

static int run_pass(struct restorer *restorer, hutch_error **err)
{
    HUTCH_TRY(list_differences(restorer, err));
    if (!restorer->list.count)
        return 0;
    HUTCH_TRY(fetch_versions(restorer, err));
    HUTCH_TRY(mark_what_stays(restorer, err));
    HUTCH_AUTO_WRITES(writes);
    HUTCH_TRY(plan(restorer, &writes, err));
    /* The clone follows its base, so the view stays as it is. */
    HUTCH_AUTO_DELTAS(unwanted);
    HUTCH_TRY(hutch__checkout(&writes, &unwanted, err));
    return write_base(restorer, &writes, err);
}

int hutch__earlier_base_restore(struct hutch__volume *volume,
                                const struct hutch__saved_volume *saved,
                                struct hutch__host_drift *out, hutch_error **err)
{
    const struct restorer blank = { .volume = volume,
                                    .saved = saved,
                                    .drift = out,
                                    .clone = { .root = volume->clone, .parent = -1 } };
    HUTCH_CLEANUP(restorer_clear) struct restorer objects = blank;
    objects.is_object_pass = true;
    HUTCH_TRY(run_pass(&objects, err));
    HUTCH_CLEANUP(restorer_clear) struct restorer rest = blank;
    rest.has_restored_objects = objects.list.count > 0;
    return run_pass(&rest, err);
}
