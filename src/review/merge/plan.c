#include "review/merge/plan.h"

#include <string.h>

#include "review/merge/target.h"
#include "review/scan/renames.h"
#include "review/scan/scan.h"

struct planner {
    struct hutch__changes *changes;
    enum hutch__on_conflict on_conflict;
    struct hutch__writes *writes;
    struct hutch__target target;
    /* The target's own changes, which are listed only if it may have renamed a file. */
    struct hutch__findings in_target;
    bool has_scanned_target;
};

static void planner_clear(struct planner *planner)
{
    hutch__target_clear(&planner->target);
    hutch__findings_clear(&planner->in_target);
}

static bool have_same_type(const struct hutch__side *one, const struct hutch__side *other)
{
    return (one->mode & S_IFMT) == (other->mode & S_IFMT);
}

/* Writes the change's new side over `current`. */
static int take(struct planner *planner, struct hutch__change *change, struct hutch__write current,
                hutch_error **err)
{
    current.new = change->new;
    current.origin = change;
    return hutch__writes_append(planner->writes, current, current.path, err);
}

/* Handles a conflict in which only one side or the other can be chosen. */
static int choose_side(struct planner *planner, struct hutch__change *change,
                       struct hutch__write current, hutch_error **err)
{
    change->conflicts = true;
    if (planner->on_conflict == HUTCH_ON_CONFLICT_TAKE_CHANGE)
        return take(planner, change, current, err);
    change->is_unmerged = planner->on_conflict != HUTCH_ON_CONFLICT_KEEP_TARGET;
    return 0;
}

/* Merges the change with `current`, and writes the result over `destination`. */
static int merge_file(struct planner *planner, const struct hutch__change *ancestor,
                      struct hutch__change *change, const struct hutch__write *current,
                      struct hutch__write destination, hutch_error **err)
{
    struct hutch__file_merge merge = { .target = planner->target.tree,
                                       .on_conflict = planner->on_conflict,
                                       .ancestor = ancestor,
                                       .change = change,
                                       .current = current };
    HUTCH_TRY(hutch__merge_file(&merge, &destination, err));
    change->merges = !change->conflicts && !hutch__sides_equal(&current->old, &ancestor->old);
    bool is_needed = !hutch__sides_equal(&destination.old, &destination.new);
    change->is_in_target = !is_needed && !change->conflicts;
    if (!is_needed || change->is_unmerged) {
        hutch__buf_clear(&destination.text);
        return 0;
    }
    /* If only the mode is new, the content is the destination's own. */
    if (hutch__sides_have_same_content(&destination.old, &destination.new)) {
        destination.content_tree = planner->target.tree;
        destination.content_path = NULL;
    }
    destination.origin = change;
    return hutch__writes_append(planner->writes, destination, destination.path, err);
}

/* Sets the change's `path_in_target` if the target has renamed its file. An empty file is like any
 * other empty one, so no edit follows its rename. */
static int find_new_name(struct planner *planner, struct hutch__change *change, hutch_error **err)
{
    if (!change->old.size || change->is_base_lost)
        return 0;
    if (!planner->has_scanned_target) {
        struct hutch__scan scan = { .volume = change->volume,
                                    .tree = planner->target.tree,
                                    .reading = HUTCH_READ_STORE_SMALL };
        HUTCH_TRY(hutch__scan(&scan, &planner->in_target, err));
        HUTCH_TRY(hutch__find_renames(&planner->in_target.changes, scan.tree, err));
        planner->has_scanned_target = true;
    }
    const struct hutch__change *deletion =
        hutch__changes_find(&planner->in_target.changes, change->path);
    const struct hutch__change *addition = deletion ? deletion->rename_partner : NULL;
    if (!addition || hutch__changes_find(planner->changes, addition->path))
        return 0;
    change->path_in_target = strdup(addition->path);
    return change->path_in_target ? 0 : hutch__fail_memory(err);
}

/* The three functions below are for a path that the target has changed too. */

static int plan_onto_nothing(struct planner *planner, struct hutch__change *change,
                             struct hutch__write current, hutch_error **err)
{
    if (S_ISDIR(change->old.mode)) {
        /* The mode of a directory that the target has deleted no longer matters. */
        change->is_in_target = !hutch__side_has_content(&change->new);
        return change->is_in_target ? 0 : take(planner, change, current, err);
    }
    /* Both sides have removed the file, and only one has put a directory in its place. */
    if (S_ISDIR(change->new.mode))
        return take(planner, change, current, err);
    HUTCH_TRY(find_new_name(planner, change, err));
    if (!change->path_in_target) {
        change->is_in_target = !change->new.mode;
        return change->is_in_target ? 0 : choose_side(planner, change, current, err);
    }
    struct hutch__write moved;
    HUTCH_TRY(hutch__target_look(&planner->target, change->path_in_target, &moved, err));
    if (!have_same_type(&moved.old, &change->new))
        return choose_side(planner, change, moved, err);
    HUTCH_TRY(merge_file(planner, change, change, &moved, moved, err));
    change->merges = !change->conflicts;
    return 0;
}

static int plan_onto_directory(struct planner *planner, struct hutch__change *change,
                               struct hutch__write current, hutch_error **err)
{
    bool was_directory = S_ISDIR(change->old.mode) && !change->is_base_lost;
    if (S_ISDIR(change->new.mode)) {
        /* If both sides have made the directory, the target's mode stays. */
        change->is_in_target = !was_directory || current.old.mode == change->new.mode;
    } else if (was_directory) {
        /* Each of its entries is a change of its own, and a new mode does not keep it. */
        return take(planner, change, current, err);
    } else {
        change->is_in_target = !change->new.mode;
    }
    return change->is_in_target ? 0 : choose_side(planner, change, current, err);
}

static int plan_onto_file(struct planner *planner, struct hutch__change *change,
                          struct hutch__write current, hutch_error **err)
{
    if (have_same_type(&current.old, &change->new))
        return merge_file(planner, change, change, &current, current, err);
    /* The target has replaced a directory that the change deletes, or gives a new mode. */
    change->is_in_target = S_ISDIR(change->old.mode) && !hutch__side_has_content(&change->new);
    return change->is_in_target ? 0 : choose_side(planner, change, current, err);
}

static int plan_change(struct planner *planner, struct hutch__change *change,
                       struct hutch__write current, hutch_error **err)
{
    const struct hutch__side *found = &current.old;
    bool is_special_file = current.stamp.mode && !found->mode;
    if (is_special_file && change->new.mode && planner->target.tree == HUTCH_IN_PROJECT)
        return choose_side(planner, change, current, err);
    if (!change->is_base_lost && hutch__sides_equal(found, &change->old))
        return take(planner, change, current, err);
    if (!found->mode)
        return plan_onto_nothing(planner, change, current, err);
    if (S_ISDIR(found->mode))
        return plan_onto_directory(planner, change, current, err);
    return plan_onto_file(planner, change, current, err);
}

static int plan_rename(struct planner *planner, struct hutch__change *added,
                       struct hutch__write at_new_name, hutch_error **err)
{
    struct hutch__change *deleted = added->rename_partner;
    struct hutch__write at_old_name;
    HUTCH_TRY(hutch__target_look(&planner->target, deleted->path, &at_old_name, err));
    bool has_old_name = at_old_name.stamp.mode != 0;
    bool has_new_name = at_new_name.stamp.mode != 0;
    bool is_empty = !deleted->old.size;
    if (!is_empty && !has_old_name && !has_new_name) {
        HUTCH_TRY(choose_side(planner, added, at_new_name, err));
    } else if (!is_empty && !has_old_name && have_same_type(&at_new_name.old, &added->new)) {
        HUTCH_TRY(merge_file(planner, deleted, added, &at_new_name, at_new_name, err));
    } else if (!is_empty && !has_new_name && have_same_type(&at_old_name.old, &added->new)) {
        HUTCH_TRY(merge_file(planner, deleted, added, &at_old_name, at_new_name, err));
        HUTCH_TRY(take(planner, deleted, at_old_name, err));
    } else {
        HUTCH_TRY(plan_change(planner, deleted, at_old_name, err));
        return plan_change(planner, added, at_new_name, err);
    }
    deleted->is_in_target = added->is_in_target;
    deleted->is_unmerged = added->is_unmerged;
    return 0;
}

int hutch__plan_merge(struct hutch__changes *changes, enum hutch__tree target,
                      enum hutch__on_conflict on_conflict, struct hutch__writes *writes,
                      hutch_error **err)
{
    if (!changes->count)
        return 0;
    /* What is replaced in the clone is stored at once, since the sandbox may go on writing. */
    enum hutch__reading reading =
        target == HUTCH_IN_CLONE ? HUTCH_READ_STORE_SMALL : HUTCH_READ_HASH;
    HUTCH_CLEANUP(planner_clear)
    struct planner planner = { .changes = changes,
                               .on_conflict = on_conflict,
                               .writes = writes,
                               .target =
                                   hutch__target_of(changes->items[0].volume, target, reading) };
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        if (change->rename_partner && !change->new.mode)
            continue;
        struct hutch__write current;
        HUTCH_TRY(hutch__target_look(&planner.target, change->path, &current, err));
        if (change->rename_partner)
            HUTCH_TRY(plan_rename(&planner, change, current, err));
        else
            HUTCH_TRY(plan_change(&planner, change, current, err));
    }
    return 0;
}
