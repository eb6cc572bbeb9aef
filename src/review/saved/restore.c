/* Giving saved changes to new clones. */
#include "review/clone/checkout.h"
#include "review/clone/host_edits.h"
#include "review/merge/target.h"
#include "review/record.h"
#include "review/review.h"
#include "review/saved/additions.h"
#include "review/saved/earlier_base.h"
#include "review/saved/inherited.h"
#include "review/saved/private_repository.h"
#include "review/saved/saved.h"
#include "review/store/history.h"
#include "review/store/objects.h"

static int plan(struct hutch__volume *volume, const struct hutch__saved_volume *saved,
                const struct hutch__entry_list *changes, struct hutch__writes *writes,
                hutch_error **err)
{
    HUTCH_AUTO_TARGET clone = hutch__target_of(volume, HUTCH_IN_CLONE, HUTCH_READ_NOTHING);
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__entry *change = &changes->items[i].entry;
        if (hutch__side_has_content(&change->side) &&
            !hutch__object_exists(&saved->store, &change->side))
            return hutch__saved_fail_damaged(saved->directory, err);
        struct hutch__write write;
        HUTCH_TRY(hutch__target_look(&clone, change->path, &write, err));
        write.new = change->side;
        write.modified_ns = hutch__saved_time(change);
        HUTCH_TRY(hutch__writes_append(writes, write, change->path, err));
    }
    return hutch__writes_complete(writes, 0, HUTCH_IN_CLONE, err);
}

static int fail_blocked(const struct hutch__volume *volume, const char *path, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                       "its checkpoint has a change at '%s/%.300s', and a mount or a name that "
                       "differs only in case is in the way; remove that",
                       volume->target, path);
}

static int write_changes(struct hutch__volume *volume, const struct hutch__saved_volume *saved,
                         hutch_error **err)
{
    HUTCH_AUTO_ENTRY_LIST(changes);
    HUTCH_TRY(hutch__private_list_surplus(volume, saved, &changes, err));
    HUTCH_TRY(hutch__additions_copy(volume, saved, &changes, err));
    hutch__entry_list_sort(&changes);
    HUTCH_AUTO_WRITES(writes);
    HUTCH_TRY(plan(volume, saved, &changes, &writes, err));
    if (writes.blocked_path)
        return fail_blocked(volume, writes.blocked_path, err);
    /* The contents come straight from the saved objects, since the review has no use for a copy of
     * the ignored ones. The step that is recorded next finds the others. */
    int own_objects = volume->review->objects;
    volume->review->objects = saved->store.objects;
    HUTCH_AUTO_DELTAS(unwanted);
    int r = hutch__checkout(&writes, &unwanted, err);
    volume->review->objects = own_objects;
    if (r == HUTCH_ESTATE)
        return hutch__saved_fail_damaged(saved->directory, err);
    HUTCH_TRY(r);
    for (size_t i = 0; i < writes.count; i++)
        if (writes.items[i].is_skipped && writes.items[i].new.mode)
            return fail_blocked(volume, writes.items[i].path, err);
    return 0;
}

static int restore_volume(struct hutch__volume *volume, const char *directory,
                          struct hutch__host_drift *drift, hutch_error **err)
{
    HUTCH_AUTO_SAVED_VOLUME(saved);
    HUTCH_TRY(hutch__saved_volume_open(volume, directory, &saved, err));
    if (!saved.changes.size)
        return 0;
    HUTCH_TRY(hutch__earlier_base_restore(volume, &saved, drift, err));
    HUTCH_TRY(write_changes(volume, &saved, err));
    HUTCH_TRY(hutch__private_restore_records(volume, &saved, err));
    /* The base does not show whether the host has changed such a repository. */
    if (volume->has_private_repository)
        drift->exists = true;
    /* The sandbox's index may track files that would otherwise be ignored. */
    return hutch__volume_forget_rules(volume, err);
}

/* Call this after the refresh. */
static int finish_volume(struct hutch__volume *volume, const char *directory,
                         const struct hutch__host_drift *drift, hutch_error **warning,
                         hutch_error **err)
{
    HUTCH_AUTO_SAVED_VOLUME(saved);
    HUTCH_TRY(hutch__saved_volume_open(volume, directory, &saved, err));
    if (!saved.changes.size)
        return 0;
    if (drift->kept_tree)
        hutch__error_set(warning, HUTCH_ECONFLICT, 0,
                         "both the checkpoint and the host have changed the ignored '%.300s', so "
                         "the sandbox has a mix of the two; install or build it again",
                         drift->kept_tree);
    bool is_held_back = false;
    if (drift->kept_file)
        HUTCH_TRY(hutch__host_has_moved_head(volume, &is_held_back, err));
    if (is_held_back)
        hutch__error_set(warning, HUTCH_ENOT_FOUND, 0,
                         "the sandbox has the host's present '%.300s', since the host's git lacks "
                         "the version that the checkpoint had; git in the sandbox may take that "
                         "for an edit, so do not revert it there",
                         drift->kept_file);
    return hutch__inherited_note(volume, &saved, err);
}

static int restore(struct hutch__review *review, const char *directory,
                   struct hutch__host_drift *drifts, hutch_error **warning, hutch_error **err)
{
    bool has_drifted = false;
    for (size_t i = 0; i < review->count; i++) {
        HUTCH_TRY(restore_volume(&review->volumes[i], directory, &drifts[i], err));
        if (drifts[i].exists)
            has_drifted = true;
    }
    HUTCH_TRY(
        hutch__record_step(review, HUTCH_STEP_BACKGROUND, "the checkpoint's changes", NULL, err));
    if (has_drifted)
        HUTCH_TRY(hutch__review_refresh(review, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(finish_volume(&review->volumes[i], directory, &drifts[i], warning, err));
    return 0;
}

int hutch__saved_restore(struct hutch__review *review, const char *directory, hutch_error **warning,
                         hutch_error **err)
{
    HUTCH_AUTO_FREE struct hutch__host_drift *drifts = calloc(review->count + 1, sizeof(*drifts));
    if (!drifts)
        return hutch__fail_memory(err);
    int r = restore(review, directory, drifts, warning, err);
    for (size_t i = 0; i < review->count; i++) {
        free(drifts[i].kept_file);
        free(drifts[i].kept_tree);
    }
    return r;
}
