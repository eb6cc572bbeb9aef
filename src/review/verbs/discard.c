/* Giving the sandbox the host's versions: of the paths that it has changed, for a discard, and of
 * the others, before a start. */
#include <string.h>

#include "review/clone/checkout.h"
#include "review/clone/refresh.h"
#include "review/git/worktree.h"
#include "review/merge/target.h"
#include "review/record.h"
#include "review/recovery.h"
#include "review/report.h"
#include "review/review.h"
#include "review/scan/renames.h"
#include "review/store/history.h"
#include "review/store/objects.h"
#include "review/user_paths.h"

int hutch__review_refresh(struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_PROJECT_LOCK(lock);
    HUTCH_TRY(hutch__lock_projects_to_read(review, &lock, err));
    bool is_recorded;
    HUTCH_TRY(hutch__record_background(review, NULL, &is_recorded, err));
    if (is_recorded)
        hutch__refresh(review);
    return 0;
}

/* Plans the writes, and fills in what the base is to have for each change. */
static int plan(struct hutch__changes *changes, struct hutch__entry *bases,
                struct hutch__writes *writes, hutch_error **err)
{
    struct hutch__volume *volume = changes->items[0].volume;
    HUTCH_AUTO_TARGET clone = hutch__target_of(volume, HUTCH_IN_CLONE, HUTCH_READ_STORE);
    HUTCH_AUTO_TARGET project = hutch__target_of(volume, HUTCH_IN_PROJECT, HUTCH_READ_HASH);
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        project.reading = change->is_unreviewed ? HUTCH_READ_HASH : HUTCH_READ_STORE_SMALL;
        struct hutch__write on_host;
        HUTCH_TRY(hutch__target_look(&project, change->path, &on_host, err));
        if (hutch__side_has_content(&on_host.old) && !hutch__side_is_hashed(&on_host.old)) {
            project.reading = HUTCH_READ_HASH;
            HUTCH_TRY(hutch__target_look(&project, change->path, &on_host, err));
        }
        if (hutch__is_transient(change->path))
            on_host.old = (struct hutch__side){ 0 };
        bases[i] = (struct hutch__entry){ .path = change->path, .side = on_host.old };
        struct hutch__write write;
        HUTCH_TRY(hutch__target_look(&clone, change->path, &write, err));
        write.new = on_host.old;
        write.origin = change;
        write.may_make_room = true;
        if (hutch__side_has_content(&write.old) &&
            !hutch__object_exists(volume->review, &write.old))
            hutch__error_set(volume->review->warning, HUTCH_ENO_SPACE, 0, HUTCH_FULL_DISK_WARNING);
        if (!hutch__sides_equal(&write.old, &write.new))
            HUTCH_TRY(hutch__writes_append(writes, write, change->path, err));
    }
    HUTCH_TRY(hutch__writes_complete(writes, 0, HUTCH_IN_CLONE, err));
    if (writes->blocked_path)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the sandbox has something in the way of '%.300s', so nothing was "
                           "discarded; that is a file above it, or a directory with other files; "
                           "discard that too, with --ignored if it is ignored",
                           writes->blocked_path);
    return 0;
}

/* Appends the deltas of what was done, also after a failure. */
static int take_host_versions(struct hutch__changes *changes, struct hutch__deltas *deltas,
                              hutch_error **err)
{
    if (!changes->count)
        return 0;
    struct hutch__volume *volume = changes->items[0].volume;
    HUTCH_AUTO_WRITES(writes);
    HUTCH_AUTO_FREE struct hutch__entry *bases = calloc(changes->count, sizeof(*bases));
    if (!bases)
        return hutch__fail_memory(err);
    HUTCH_TRY(plan(changes, bases, &writes, err));
    if (volume->review->options->flags & HUTCH_REVIEW_CHECK_ONLY)
        return 0;
    int r = hutch__checkout(&writes, deltas, err);
    if (r == HUTCH_ENOMEM)
        return r;
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (change->is_left)
            continue;
        HUTCH_TRY(hutch__change_move_base(change, &bases[i], deltas, err));
    }
    return r;
}

static int discard_volume(struct hutch__volume *volume, struct hutch__changes *changes,
                          struct hutch__deltas *deltas, hutch_error **err)
{
    HUTCH_TRY(take_host_versions(changes, deltas, err));
    if (!volume->has_private_repository || !hutch__selection_covers(&volume->selection, ".git") ||
        volume->review->options->flags & HUTCH_REVIEW_CHECK_ONLY)
        return 0;
    struct hutch__repository repository = hutch__volume_repository(volume, "");
    return hutch__worktree_copy_repository(&repository, err);
}

/* A change that was left has not been discarded, so it is not listed. */
static void warn_of_left_changes(const struct hutch__pending *pending)
{
    for (size_t i = 0; i < pending->review->count; i++) {
        for (size_t k = 0; k < pending->volumes[i].changes.count; k++) {
            struct hutch__change *change = &pending->volumes[i].changes.items[k];
            change->is_shared = change->is_left;
            if (change->is_left)
                hutch__error_set(pending->review->warning, HUTCH_ECONFLICT, 0,
                                 "'%.300s' was written during the discard, and so is still changed",
                                 change->path);
        }
    }
}

int hutch__review_discard(struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_PROJECT_LOCK(lock);
    HUTCH_AUTO_PENDING(pending);
    HUTCH_AUTO_DELTAS(deltas);
    HUTCH_TRY(hutch__lock_projects_to_read(review, &lock, err));
    HUTCH_TRY(hutch__select_paths_to_discard(review, err));
    HUTCH_TRY(hutch__pending_list(review, HUTCH_TO_DISCARD, &pending, err));
    int r = 0;
    for (size_t i = 0; r == 0 && i < review->count; i++)
        r = discard_volume(&review->volumes[i], &pending.volumes[i].changes, &deltas, err);
    if (review->options->flags & HUTCH_REVIEW_CHECK_ONLY)
        return r;
    /* What was done before a failure is recorded too. */
    hutch__history_commit(review, HUTCH_STEP_DISCARD, "hutch discard", &deltas, NULL);
    HUTCH_TRY(r);
    hutch__refresh(review);
    hutch__project_lock_release(&lock);
    warn_of_left_changes(&pending);
    /* After a failure here, a rename is merely listed as a deletion and an addition. */
    for (size_t i = 0; i < review->count; i++)
        hutch__find_renames(&pending.volumes[i].changes, HUTCH_IN_CLONE, NULL);
    HUTCH_TRY(hutch__report_list(&pending, err));
    return hutch__report_omissions(&pending, err);
}
