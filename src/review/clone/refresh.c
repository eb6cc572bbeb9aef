#include "review/clone/refresh.h"

#include "review/clone/checkout.h"
#include "review/clone/host_edits.h"
#include "review/git/worktree.h"
#include "review/merge/plan.h"
#include "review/merge/target.h"
#include "review/saved/inherited.h"
#include "review/scan/renames.h"
#include "review/store/history.h"
#include "review/store/objects.h"

static int plan_unreviewed(struct hutch__volume *volume, struct hutch__changes *changes,
                           struct hutch__writes *writes, hutch_error **err)
{
    HUTCH_AUTO_TARGET target = hutch__target_of(volume, HUTCH_IN_CLONE, HUTCH_READ_NOTHING);
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        struct hutch__write write;
        HUTCH_TRY(hutch__target_look(&target, change->path, &write, err));
        write.new = change->new;
        write.origin = change;
        HUTCH_TRY(hutch__writes_append(writes, write, change->path, err));
    }
    return 0;
}

static int plan_once(struct hutch__host_edits *edits, const struct hutch__words *conflicting,
                     struct hutch__writes *writes, hutch_error **err)
{
    HUTCH_TRY(hutch__host_edits_list(edits, conflicting, err));
    struct hutch__changes *changes = &edits->reviewed.changes;
    HUTCH_TRY(hutch__find_renames(changes, HUTCH_IN_PROJECT, err));
    HUTCH_TRY(hutch__plan_merge(changes, HUTCH_IN_CLONE, HUTCH_ON_CONFLICT_LEAVE, writes, err));
    HUTCH_TRY(plan_unreviewed(edits->volume, &edits->unreviewed, writes, err));
    return hutch__writes_complete(writes, 0, HUTCH_IN_CLONE, err);
}

static int plan(struct hutch__host_edits *edits, struct hutch__writes *writes, hutch_error **err)
{
    HUTCH_AUTO_WORDS(conflicting);
    HUTCH_TRY(plan_once(edits, &conflicting, writes, err));
    HUTCH_TRY(hutch__host_edits_find_conflicts(edits, &conflicting, err));
    if (conflicting.count || conflicting.bytes.failed) {
        hutch__writes_clear(writes);
        hutch__host_edits_clear(edits);
        HUTCH_TRY(plan_once(edits, &conflicting, writes, err));
    }
    /* The view will name each merged text, and an undo may need it. */
    for (size_t i = 0; i < writes->count; i++) {
        const struct hutch__write *write = &writes->items[i];
        if (write->has_text &&
            !hutch__object_store_text(edits->volume->review, &write->new, &write->text))
            return hutch__fail_errno(err, "cannot store '%.300s'", write->path);
    }
    return 0;
}

/* The base follows the host wherever the clone now has the host's edit. */
static int add_base_deltas(const struct hutch__writes *writes, const struct hutch__changes *changes,
                           struct hutch__deltas *deltas, hutch_error **err)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (change->is_unmerged || (change->rename_partner && change->rename_partner->is_unmerged))
            continue;
        struct hutch__entry entry = { .path = change->path,
                                      .side = change->new,
                                      .stamps[HUTCH_IN_PROJECT] = change->stamp };
        const struct hutch__write *write =
            hutch__writes_find(writes, 0, writes->count, change->path);
        if (write && hutch__sides_equal(&write->new, &change->new))
            entry.stamps[HUTCH_IN_CLONE] = write->written_stamp;
        HUTCH_TRY(hutch__deltas_add_base(deltas, change->volume, &entry, err));
    }
    return 0;
}

static bool is_unread(const struct hutch__side *side)
{
    return hutch__side_has_content(side) && !hutch__side_is_hashed(side);
}

static int add_new_stamps(struct hutch__volume *volume, const struct hutch__changes *touched,
                          struct hutch__deltas *deltas, hutch_error **err)
{
    for (size_t i = 0; i < touched->count; i++) {
        struct hutch__entry entry;
        hutch__entries_find(&volume->base, touched->items[i].path, &entry);
        if (entry.stamps[HUTCH_IN_PROJECT] == touched->items[i].stamp)
            continue;
        entry.stamps[HUTCH_IN_PROJECT] = touched->items[i].stamp;
        HUTCH_TRY(hutch__deltas_add_base(deltas, volume, &entry, err));
    }
    return 0;
}

static int refresh_volume(struct hutch__host_edits *edits, struct hutch__deltas *deltas,
                          hutch_error **err)
{
    struct hutch__volume *volume = edits->volume;
    HUTCH_AUTO_WRITES(writes);
    HUTCH_TRY(plan(edits, &writes, err));
    size_t first = deltas->count;
    int r = hutch__checkout(&writes, deltas, err);
    if (r == HUTCH_ENOMEM)
        return r;
    HUTCH_TRY(add_base_deltas(&writes, &edits->reviewed.changes, deltas, err));
    HUTCH_TRY(add_base_deltas(&writes, &edits->unreviewed, deltas, err));
    for (size_t i = first; i < deltas->count; i++) {
        struct hutch__delta *delta = &deltas->items[i];
        delta->is_unrecorded = is_unread(&delta->before) || is_unread(&delta->after) ||
                               hutch__changes_find(&edits->unreviewed, delta->path);
    }
    HUTCH_TRY(add_new_stamps(volume, &edits->reviewed.touched, deltas, err));
    if (r < 0 || !volume->has_private_repository || edits->keeps_private_repository)
        return r;
    struct hutch__repository repository = hutch__volume_repository(volume, "");
    return hutch__worktree_refresh_repository(&repository, err);
}

static void refresh(struct hutch__review *review, bool follows_discard)
{
    HUTCH_AUTO_DELTAS(deltas);
    HUTCH_AUTO(hutch_error) problem = NULL;
    bool has_commits = false;
    for (size_t i = 0; !problem && i < review->count; i++) {
        HUTCH_CLEANUP(hutch__host_edits_clear)
        struct hutch__host_edits edits = { .volume = &review->volumes[i],
                                           .follows_discard = follows_discard };
        refresh_volume(&edits, &deltas, &problem);
        hutch__inherited_follow(edits.volume, &deltas);
        if (edits.moved.count)
            has_commits = true;
    }
    hutch__history_commit(review, has_commits ? HUTCH_STEP_HOST_COMMITS : HUTCH_STEP_HOST,
                          "the host's edits", &deltas, &problem);
    if (problem)
        hutch__error_set(review->warning, HUTCH_ESYSTEM, 0,
                         HUTCH_PHRASE_STALE "latest edits, or gets only some: %s",
                         hutch_error_message(problem));
}

void hutch__refresh(struct hutch__review *review)
{
    refresh(review, false);
}

void hutch__refresh_after_discard(struct hutch__review *review)
{
    refresh(review, true);
}

/* Once the base has no .git either, all that the host has there is listed as new. */
static int copy_repository_again(struct hutch__volume *volume, bool *was_there, hutch_error **err)
{
    HUTCH_AUTO_DELTAS(deltas);
    size_t end = hutch__entries_seek_past(&volume->base, ".git");
    for (size_t offset = hutch__entries_seek(&volume->base, ".git"); offset < end;) {
        struct hutch__entry entry;
        offset = hutch__entries_read(&volume->base, offset, &entry);
        struct hutch__delta delta = { .place = HUTCH_DELTA_BASE, .volume = volume };
        HUTCH_TRY(hutch__deltas_add(&deltas, delta, entry.path, err));
        delta.place = HUTCH_DELTA_VIEW;
        HUTCH_TRY(hutch__deltas_add(&deltas, delta, entry.path, err));
    }
    *was_there = deltas.count > 0;
    if (!*was_there)
        return 0;
    HUTCH_TRY(hutch__deltas_commit(volume->review, &deltas, err));
    hutch__deltas_clear(&deltas);
    HUTCH_AUTO_FINDINGS(on_host);
    HUTCH_AUTO_WRITES(writes);
    HUTCH_TRY(hutch__scan_all_of(volume, HUTCH_IN_PROJECT, ".git", &on_host, err));
    HUTCH_TRY(plan_unreviewed(volume, &on_host.changes, &writes, err));
    int r = hutch__checkout(&writes, &deltas, err);
    if (r == HUTCH_ENOMEM)
        return r;
    HUTCH_TRY(add_base_deltas(&writes, &on_host.changes, &deltas, err));
    HUTCH_TRY(hutch__deltas_commit(volume->review, &deltas, err));
    return r;
}

int hutch__restore_repository(struct hutch__volume *volume, bool *needs_refresh, hutch_error **err)
{
    struct stat status;
    if (!hutch__stat_entry(volume->clone, ".git", &status) || status.st_mode)
        return 0;
    bool has_moved = false;
    HUTCH_TRY(hutch__host_has_moved_head(volume, &has_moved, err));
    bool was_there = true;
    struct hutch__repository repository = hutch__volume_repository(volume, "");
    if (volume->has_private_repository)
        HUTCH_TRY(hutch__worktree_copy_repository(&repository, err));
    else
        HUTCH_TRY(copy_repository_again(volume, &was_there, err));
    if (was_there && has_moved)
        *needs_refresh = true;
    if (was_there)
        hutch__error_set(volume->review->warning, HUTCH_ENOT_FOUND, 0,
                         "the sandbox had deleted its .git, so it has the host's again, without "
                         "any commit that was made inside");
    return 0;
}
