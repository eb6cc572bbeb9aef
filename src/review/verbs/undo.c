/* An undo gives the clone and the base what they had before some steps. The project changes only if
 * the step that wrote to it is the very one that is taken back. Its writes are then merged in
 * reverse, which keeps what the user has edited since. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "review/clone/checkout.h"
#include "review/clone/refresh.h"
#include "review/merge/target.h"
#include "review/record.h"
#include "review/recovery.h"
#include "review/report.h"
#include "review/review.h"
#include "review/scan/renames.h"
#include "review/store/objects.h"
#include "review/store/rewind.h"
#include "review/transaction/transaction.h"
#include "review/verbs/apply.h"

struct undo {
    struct hutch__review *review;
    struct hutch__history history;
    struct hutch__step_range range;
    enum hutch__step_effect effect; /* of the step that is taken back */
    bool keeps_clone;               /* only an apply is taken back, and not the steps after it */
    char description[64];

    struct hutch__rewind rewind;
    struct hutch__pending on_host;
    struct hutch__writes in_clone;
    struct hutch__deltas deltas; /* of the undo itself, apart from those of the project */
};

static void undo_clear(struct undo *undo)
{
    hutch__history_clear(&undo->history);
    hutch__pending_clear(&undo->on_host);
    hutch__writes_clear(&undo->in_clone);
    hutch__deltas_clear(&undo->deltas);
    hutch__rewind_clear(&undo->rewind);
}

static int choose_steps_after(struct undo *undo, uint64_t number, hutch_error **err)
{
    const struct hutch__history *history = &undo->history;
    snprintf(undo->description, sizeof(undo->description), "hutch undo --to %" PRIu64, number);
    uint64_t oldest = history->count ? history->items[0].number : 1;
    if (number == oldest - 1)
        return 0;
    HUTCH_TRY(hutch__history_find(history, number, &undo->range.first, err));
    undo->range.first++;
    return 0;
}

static int choose_newest_step(struct undo *undo, hutch_error **err)
{
    for (size_t left = undo->history.count; left > 0; left--) {
        HUTCH_AUTO_STORED_STEP(step);
        HUTCH_TRY(hutch__stored_step_open(undo->review, undo->history.items[left - 1], &step, err));
        if (strcmp(step.step.kind, HUTCH_STEP_HOST) == 0 ||
            (undo->keeps_clone && step.effect == HUTCH_EFFECT_NONE))
            continue;
        if (undo->keeps_clone && step.effect == HUTCH_EFFECT_UNAPPLIES)
            return hutch__fail(err, HUTCH_ENOT_FOUND,
                               "step %" PRIu64 " has taken back the last apply already",
                               step.step.number);
        undo->range.first = left - 1;
        undo->range.restores_project = true;
        if (undo->keeps_clone)
            undo->range.end = left;
        undo->effect = step.effect;
        snprintf(undo->description, sizeof(undo->description), "hutch undo, of step %" PRIu64,
                 step.step.number);
        return 0;
    }
    return hutch__fail(err, HUTCH_ENOT_FOUND, "there is no %s in the history to take back",
                       undo->keeps_clone ? "apply" : "step");
}

static int choose_steps(struct undo *undo, hutch_error **err)
{
    const hutch_review_options *options = undo->review->options;
    HUTCH_TRY(hutch__history_list(undo->review, &undo->history, err));
    undo->range =
        (struct hutch__step_range){ .history = &undo->history, .end = undo->history.count };
    undo->keeps_clone = options->flags & HUTCH_UNDO_APPLY;
    if (options->flags & HUTCH_REVIEW_STEP)
        return choose_steps_after(undo, options->step, err);
    return choose_newest_step(undo, err);
}

static struct hutch__changes *changes_on_host(const struct undo *undo,
                                              const struct hutch__volume *volume)
{
    return &undo->on_host.volumes[volume - undo->review->volumes].changes;
}

/* The user's later commits and branches may need an object that `apply --git` has brought. */
static bool adds_git_object(const struct hutch__delta *delta)
{
    return !delta->before.mode && hutch__is_under_git(delta->path) &&
           strstr(delta->path, "/objects/");
}

static int plan_project(struct undo *undo, hutch_error **err)
{
    HUTCH_TRY(hutch__pending_init(&undo->on_host, undo->review, err));
    if (!undo->range.restores_project)
        return 0;
    for (size_t i = 0; i < undo->rewind.count; i++) {
        const struct hutch__delta *delta = undo->rewind.items[i].first_of_project;
        if (!delta || adds_git_object(delta))
            continue;
        struct hutch__change reversed = { .volume = delta->volume,
                                          .old = delta->after,
                                          .new = delta->before };
        HUTCH_TRY(hutch__changes_append(changes_on_host(undo, delta->volume), reversed, delta->path,
                                        err));
    }
    HUTCH_TRY(hutch__pending_plan(&undo->on_host, HUTCH_ON_CONFLICT_LEAVE, err));
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    if (!hutch__name_conflicts(&undo->on_host, &names))
        return 0;
    uint64_t number = undo->history.items[undo->range.first].number;
    return hutch__fail(err, HUTCH_ECONFLICT,
                       "the host has changed %s again where step %" PRIu64 " did, so nothing was "
                       "undone; `hutch diff --step %" PRIu64 "` shows what that wrote",
                       hutch__buf_text(&names), number, number);
}

/* Returns the present base of a path, without the work of an apply that is taken back by itself.
 * `write` is what that does to the project there, or NULL. */
static struct hutch__side base_without_apply(const struct hutch__rewound_path *path,
                                             struct hutch__side base,
                                             const struct hutch__write *write)
{
    const struct hutch__delta *of_base = path->first_of_base;
    const struct hutch__delta *of_project = path->first_of_project;
    if (of_base && hutch__sides_equal(&base, &of_base->before))
        return base;
    if (of_base && hutch__sides_equal(&base, &of_base->after))
        return of_base->before;
    /* From here on, a refresh has brought edits of the host's, which must stay in the base. */
    if (!of_project || hutch__sides_equal(&base, &of_project->before))
        return base;
    if (hutch__sides_equal(&base, &of_project->after))
        return of_project->before;
    return write && hutch__sides_equal(&base, &write->old) ? write->new : HUTCH_LOST_SIDE;
}

static int plan_base_without_apply(struct undo *undo, hutch_error **err)
{
    const struct hutch__writes *writes = &undo->on_host.writes;
    struct hutch__write_range range = { 0 };
    for (size_t i = 0; i < undo->rewind.count; i++) {
        const struct hutch__rewound_path *path = &undo->rewind.items[i];
        if (i == 0 || path->volume != path[-1].volume)
            range = hutch__writes_of_volume(writes, path->volume);
        struct hutch__entry base;
        hutch__entries_find(&path->volume->base, path->path, &base);
        struct hutch__entry entry = {
            .path = path->path,
            .side = base_without_apply(
                path, base.side, hutch__writes_find(writes, range.first, range.end, path->path)),
        };
        if (!hutch__sides_equal(&entry.side, &base.side))
            HUTCH_TRY(hutch__deltas_add_base(&undo->deltas, path->volume, &entry, err));
    }
    return 0;
}

/* Gives whether a version is stored, or else is what the project has at that path. */
static int is_available(struct hutch__volume *volume, const char *path, struct hutch__side *side,
                        bool *out, hutch_error **err)
{
    *out = !hutch__side_has_content(side) || hutch__object_exists(volume->review, side);
    if (*out)
        return 0;
    HUTCH_AUTO_CURSOR(project, volume->project);
    struct hutch__found found;
    struct hutch__side on_host;
    bool is_hashed = hutch__side_is_hashed(side);
    HUTCH_TRY(hutch__look_at(volume, &project, is_hashed ? HUTCH_READ_HASH : HUTCH_READ_NOTHING,
                             path, &found, &on_host, err));
    *out = hutch__sides_have_same_content(&on_host, side) &&
           (is_hashed || hutch__found_is_base(&found, HUTCH_IN_PROJECT));
    return 0;
}

/* An undo does not move the sandbox's HEAD. So a file keeps what the host's commits have brought,
 * or the sandbox's next commit would revert that. This gives the earlier version with those edits
 * merged in, or sets *is_merged to false if they conflict. */
static int keep_host_commits(const struct hutch__rewound_path *path, struct hutch__side *out,
                             bool *is_merged, hutch_error **err)
{
    struct hutch__review *review = path->volume->review;
    struct hutch__entry base;
    hutch__entries_find(&path->volume->base, path->path, &base);
    struct hutch__side earlier =
        path->view ? *path->view : hutch__volume_viewed(path->volume, path->path);
    *out = base.side;
    *is_merged = hutch__sides_equal(&earlier, &path->base) || hutch__sides_equal(&earlier, out);
    if (*is_merged || !S_ISREG(earlier.mode) || !S_ISREG(base.side.mode) ||
        !hutch__object_exists(review, &earlier) || !hutch__object_exists(review, &base.side))
        return 0;
    struct hutch__change change = {
        .volume = path->volume, .path = (char *)path->path, .old = path->base, .new = base.side
    };
    struct hutch__write current = { .path = change.path, .old = earlier };
    struct hutch__file_merge merge = {
        .target = HUTCH_IN_CLONE, .ancestor = &change, .change = &change, .current = &current
    };
    struct hutch__write merged = { 0 };
    HUTCH_TRY(hutch__merge_file(&merge, &merged, err));
    HUTCH_AUTO_BUF struct hutch__buf text = merged.text;
    *is_merged = !change.conflicts;
    *out = merged.new;
    if (*is_merged && merged.has_text && !hutch__object_store_text(review, out, &text))
        return hutch__fail_errno(err, "cannot store '%.300s'", path->path);
    return 0;
}

static int plan_path(struct undo *undo, struct hutch__target *clone,
                     const struct hutch__rewound_path *path, hutch_error **err)
{
    struct hutch__side merged;
    bool keeps_base = false;
    if (path->has_host_commits)
        HUTCH_TRY(keep_host_commits(path, &merged, &keeps_base, err));
    if (path->has_host_commits && !keeps_base)
        hutch__error_set(undo->review->warning, HUTCH_ECONFLICT, 0,
                         "'%.300s' now conflicts with the host's commits, which the sandbox's git "
                         "keeps; apply or discard it before the sandbox commits it",
                         path->path);
    /* A deleted .git comes back with its files, or else from the host. */
    if (path->view && S_ISDIR(path->view->mode) && strcmp(path->path, ".git") == 0)
        return 0;
    if (path->view || keeps_base) {
        struct hutch__side wanted = keeps_base ? merged : *path->view;
        bool is_possible = false;
        HUTCH_TRY(is_available(path->volume, path->path, &wanted, &is_possible, err));
        if (!is_possible) {
            hutch__error_set(undo->review->warning, HUTCH_ELIMIT, 0,
                             "'%.300s' cannot be restored, because its earlier version was not "
                             "kept; it was ignored, was over 64 MiB, or met a full disk",
                             path->path);
            return 0;
        }
        struct hutch__write write;
        HUTCH_TRY(hutch__target_look(clone, path->path, &write, err));
        write.new = wanted;
        if (!hutch__sides_equal(&write.old, &write.new))
            HUTCH_TRY(hutch__writes_append(&undo->in_clone, write, path->path, err));
    }
    struct hutch__entry base;
    hutch__entries_find(&path->volume->base, path->path, &base);
    if (keeps_base || hutch__sides_equal(&path->base, &base.side))
        return 0;
    struct hutch__entry entry = { .path = path->path, .side = path->base };
    return hutch__deltas_add_base(&undo->deltas, path->volume, &entry, err);
}

static int plan_clone(struct undo *undo, struct hutch__volume *volume, hutch_error **err)
{
    HUTCH_AUTO_TARGET clone = hutch__target_of(volume, HUTCH_IN_CLONE, HUTCH_READ_STORE);
    size_t first_write = undo->in_clone.count;
    for (size_t i = 0; i < undo->rewind.count; i++)
        if (undo->rewind.items[i].volume == volume)
            HUTCH_TRY(plan_path(undo, &clone, &undo->rewind.items[i], err));
    HUTCH_TRY(hutch__writes_complete(&undo->in_clone, first_write, HUTCH_IN_CLONE, err));
    if (undo->in_clone.blocked_path)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "ignored files of the sandbox are in the way of '%.300s', so nothing "
                           "was undone; delete or discard them first",
                           undo->in_clone.blocked_path);
    return 0;
}

static int plan(struct undo *undo, hutch_error **err)
{
    struct hutch__review *review = undo->review;
    HUTCH_TRY(choose_steps(undo, err));
    HUTCH_TRY(hutch__rewind_steps(review, &undo->range, &undo->rewind, err));
    HUTCH_TRY(plan_project(undo, err));
    if (undo->keeps_clone)
        return plan_base_without_apply(undo, err);
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(plan_clone(undo, &review->volumes[i], err));
    return 0;
}

static bool first_step_writes_to_project(const struct hutch__rewind *rewind)
{
    for (size_t i = 0; i < rewind->count; i++)
        if (rewind->items[i].first_of_project)
            return true;
    return false;
}

/* An apply that was killed and rolled back has left a step, but nothing to take back. As the newest
 * step, it would keep every plain undo from the steps before it, and so it is removed. An apply
 * that kept the host's side everywhere has nothing to take back from the project either. */
static int refuse_apply_without_effect(const struct undo *undo, hutch_error **err)
{
    if (undo->effect != HUTCH_EFFECT_APPLIES || undo->on_host.writes.count ||
        undo->in_clone.count || undo->deltas.count)
        return 0;
    struct hutch__step_name step = undo->history.items[undo->range.first];
    if (undo->range.first + 1 == undo->history.count)
        hutch__history_remove(undo->review, step);
    if (!first_step_writes_to_project(&undo->rewind))
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "the apply of step %" PRIu64 " kept the host's side of every conflict "
                           "and wrote nothing to the project, so nothing was undone; `hutch undo "
                           "--to %" PRIu64 "` brings the sandbox's side back",
                           step.number, step.number - 1);
    return hutch__fail(err, HUTCH_ENOT_FOUND,
                       "the project does not have the apply of step %" PRIu64 ", because that was "
                       "killed or has been reverted, so nothing was undone; see `hutch history`",
                       step.number);
}

/* Moves the base ahead of the files, so that an undo which fails or is killed loses nothing. An
 * earlier base only makes the sandbox seem to have changes that the host has too. But taking back
 * an undo can move the base forward, to what a tree does not have yet. It is then marked as lost
 * for the time being, which at worst gives a conflict. */
static int move_base_early(const struct undo *undo, hutch_error **err)
{
    HUTCH_AUTO_DELTAS(early);
    for (size_t i = 0; i < undo->deltas.count; i++) {
        struct hutch__delta delta = undo->deltas.items[i];
        if (undo->rewind.passes_undo && !undo->keeps_clone && !S_ISDIR(delta.after.mode))
            delta.after = HUTCH_LOST_SIDE;
        HUTCH_TRY(hutch__deltas_add(&early, delta, delta.path, err));
    }
    return hutch__deltas_commit(undo->review, &early, err);
}

static void move_base_back(const struct undo *undo)
{
    for (size_t i = 0; i < undo->deltas.count; i++)
        undo->deltas.items[i].after = undo->deltas.items[i].before;
    hutch__deltas_commit(undo->review, &undo->deltas, NULL);
}

/* The base of a file that was not written stays as move_base_early() has left it. Both lists are
 * sorted by volume and path. */
static void keep_base_of_skipped_files(struct undo *undo, size_t base_delta_count)
{
    size_t next = 0;
    for (size_t i = 0; i < undo->in_clone.count; i++) {
        const struct hutch__write *write = &undo->in_clone.items[i];
        for (; write->is_skipped && next < base_delta_count; next++) {
            struct hutch__delta *delta = &undo->deltas.items[next];
            int comparison = hutch__compare_in_walk_order(delta->path, write->path);
            if (delta->volume > write->volume || (delta->volume == write->volume && comparison > 0))
                break;
            if (delta->volume == write->volume && comparison == 0 && undo->rewind.passes_undo)
                delta->after = HUTCH_LOST_SIDE;
        }
    }
}

/* A large file that was copied from the project is known by its stamp, which must be the base's. */
static int stamp_unread_files(struct undo *undo, hutch_error **err)
{
    for (size_t i = 0; i < undo->in_clone.count; i++) {
        const struct hutch__write *write = &undo->in_clone.items[i];
        if (!write->written_stamp || hutch__side_is_hashed(&write->new))
            continue;
        struct hutch__entry entry;
        hutch__entries_find(&write->volume->base, write->path, &entry);
        entry.stamps[HUTCH_IN_CLONE] = write->written_stamp;
        HUTCH_TRY(hutch__deltas_add_base(&undo->deltas, write->volume, &entry, err));
    }
    return 0;
}

static const char *kind_of_step(const struct undo *undo)
{
    if (undo->effect == HUTCH_EFFECT_NONE)
        return HUTCH_STEP_UNDO;
    return undo->effect == HUTCH_EFFECT_APPLIES ? HUTCH_STEP_UNAPPLY : HUTCH_STEP_REAPPLY;
}

static int carry_out(struct undo *undo, hutch_error **err)
{
    struct hutch__review *review = undo->review;
    HUTCH_AUTO_DELTAS(all);
    HUTCH_TRY(hutch__add_project_deltas(&undo->on_host, &all, err));
    int r = move_base_early(undo, err);
    if (r == 0)
        r = hutch__transaction_run(&undo->on_host.writes, review->warning, err);
    if (r < 0) {
        move_base_back(undo);
        return r;
    }
    size_t base_delta_count = undo->deltas.count;
    r = hutch__checkout(&undo->in_clone, &undo->deltas, err);
    keep_base_of_skipped_files(undo, base_delta_count);
    HUTCH_TRY(stamp_unread_files(undo, err));
    for (size_t i = 0; i < undo->deltas.count; i++)
        HUTCH_TRY(hutch__deltas_add(&all, undo->deltas.items[i], undo->deltas.items[i].path, err));
    hutch__history_commit(review, kind_of_step(undo), undo->description, &all, NULL);
    HUTCH_TRY(r);
    for (size_t i = 0; i < undo->in_clone.count; i++)
        if (undo->in_clone.items[i].is_skipped)
            hutch__error_set(review->warning, HUTCH_ECONFLICT, 0,
                             "'%.300s' was written during the undo, and stays as it is",
                             undo->in_clone.items[i].path);
    /* A plain undo has rewound the host's edits only on the way to the step that was meant. */
    bool needs_refresh = undo->range.restores_project && undo->rewind.passes_host_step;
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__restore_repository(&review->volumes[i], &needs_refresh, err));
    if (needs_refresh)
        hutch__refresh(review);
    return 0;
}

/* Lists what the undo has written to the host, or else to the sandbox. */
static int report(struct undo *undo, hutch_error **err)
{
    if (undo->on_host.writes.count)
        return hutch__report_list(&undo->on_host, err);
    HUTCH_AUTO_PENDING(done);
    HUTCH_TRY(hutch__pending_init(&done, undo->review, err));
    for (size_t i = 0; i < undo->in_clone.count; i++) {
        const struct hutch__write *write = &undo->in_clone.items[i];
        struct hutch__change change = { .volume = write->volume,
                                        .old = write->old,
                                        .new = write->new };
        struct hutch__findings *findings = &done.volumes[write->volume - undo->review->volumes];
        if (!write->is_skipped)
            HUTCH_TRY(hutch__changes_append(&findings->changes, change, write->path, err));
    }
    for (size_t i = 0; i < undo->review->count; i++)
        hutch__find_renames(&done.volumes[i].changes, HUTCH_IN_CLONE, NULL);
    return hutch__report_list(&done, err);
}

int hutch__review_undo(struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_PROJECT_LOCK(lock);
    HUTCH_CLEANUP(undo_clear) struct undo undo = { .review = review };
    HUTCH_TRY(hutch__lock_projects_to_write(review, &lock, err));
    /* What is not recorded could not be brought back after the undo, so this must succeed. */
    HUTCH_TRY(
        hutch__record_step(review, HUTCH_STEP_BACKGROUND, HUTCH_BACKGROUND_DESCRIPTION, NULL, err));
    HUTCH_TRY(plan(&undo, err));
    HUTCH_TRY(refuse_apply_without_effect(&undo, err));
    HUTCH_TRY(carry_out(&undo, err));
    hutch__project_lock_release(&lock);
    return report(&undo, err);
}
