/* An undo plays steps backwards.
 *
 * The clone gets the versions that the views had. The base goes back with it, or else an edit that
 * came from the host would look as if the sandbox had reverted it. The project changes only if the
 * step that wrote to it is the very one that is taken back. Its writes are then merged in reverse,
 * which keeps what the user has edited since. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "review/clone/checkout.h"
#include "review/clone/refresh.h"
#include "review/merge/target.h"
#include "review/record.h"
#include "review/recovery.h"
#include "review/report.h"
#include "review/review.h"
#include "review/scan/renames.h"
#include "review/store/history.h"
#include "review/store/objects.h"
#include "review/transaction/transaction.h"
#include "review/verbs/apply.h"

/* What an undo does with a delta of the past. */
enum treatment {
    REVERSE,
    /* Its step has written to the project, which stays as it is, and so does the base if it can. */
    KEEP_APPLY,
    KEEP_UNDO,
};

struct past_delta {
    const struct hutch__delta *delta;
    enum treatment treatment;
};

struct undo {
    struct hutch__review *review;
    struct hutch__history history;
    /* The steps from `first` to before `end` are played backwards. */
    size_t first;
    size_t end;
    bool may_write_project; /* for the step `first` */
    bool takes_back_undo;
    char description[64];

    struct hutch__deltas past; /* of those steps, newest first */
    struct {
        enum treatment *items; /* for each of those deltas */
        size_t count;
        size_t capacity;
    } treatments;
    struct hutch__pending on_host;
    struct hutch__writes in_clone;
    struct hutch__deltas deltas; /* of the undo itself */
};

static void undo_clear(struct undo *undo)
{
    hutch__history_clear(&undo->history);
    hutch__deltas_clear(&undo->past);
    free(undo->treatments.items);
    hutch__pending_clear(&undo->on_host);
    hutch__writes_clear(&undo->in_clone);
    hutch__deltas_clear(&undo->deltas);
}

static int choose_steps_after(struct undo *undo, uint64_t number, hutch_error **err)
{
    const struct hutch__history *history = &undo->history;
    snprintf(undo->description, sizeof(undo->description), "hutch undo --to %" PRIu64, number);
    undo->end = history->count;
    uint64_t oldest = history->count ? history->items[0].number : 1;
    if (number + 1 == oldest)
        return 0;
    HUTCH_TRY(hutch__history_find(history, number, &undo->first, err));
    undo->first++;
    return 0;
}

static int choose_newest_step(struct undo *undo, bool must_be_apply, hutch_error **err)
{
    for (size_t left = undo->history.count; left > 0; left--) {
        HUTCH_AUTO_STORED_STEP(step);
        HUTCH_TRY(hutch__stored_step_open(undo->review, undo->history.items[left - 1], &step, err));
        bool is_apply = strcmp(step.step.kind, HUTCH_STEP_APPLY) == 0;
        if (must_be_apply ? !is_apply : strcmp(step.step.kind, HUTCH_STEP_HOST) == 0)
            continue;
        undo->first = left - 1;
        undo->end = must_be_apply ? left : undo->history.count;
        undo->may_write_project = true;
        undo->takes_back_undo = strcmp(step.step.kind, HUTCH_STEP_UNDO) == 0;
        snprintf(undo->description, sizeof(undo->description), "hutch undo, of step %" PRIu64,
                 step.step.number);
        return 0;
    }
    return hutch__fail(err, HUTCH_ENOT_FOUND, "there is no %s in the history to take back",
                       must_be_apply ? "apply" : "step");
}

static bool writes_project(const struct hutch__stored_step *step,
                           const struct hutch__deltas *deltas)
{
    for (size_t i = 0; i < deltas->count; i++)
        if (deltas->items[i].place == HUTCH_DELTA_PROJECT)
            return true;
    return strcmp(step->step.kind, HUTCH_STEP_APPLY) == 0;
}

static int read_steps(struct undo *undo, hutch_error **err)
{
    for (size_t left = undo->end; left > undo->first; left--) {
        HUTCH_AUTO_STORED_STEP(step);
        HUTCH_AUTO_DELTAS(deltas);
        HUTCH_TRY(hutch__stored_step_open(undo->review, undo->history.items[left - 1], &step, err));
        HUTCH_TRY(hutch__stored_step_read(undo->review, &step, &deltas, err));
        enum treatment treatment = REVERSE;
        bool is_taken_back = undo->may_write_project && left - 1 == undo->first;
        if (writes_project(&step, &deltas) && !is_taken_back)
            treatment = strcmp(step.step.kind, HUTCH_STEP_APPLY) == 0 ? KEEP_APPLY : KEEP_UNDO;
        /* A step lists the project's deltas first, and here they must come last. */
        for (size_t i = deltas.count; i > 0; i--) {
            const struct hutch__delta *delta = &deltas.items[i - 1];
            if (!HUTCH_MAKE_ROOM(&undo->treatments))
                return hutch__fail_memory(err);
            undo->treatments.items[undo->treatments.count++] = treatment;
            HUTCH_TRY(hutch__deltas_add(&undo->past, *delta, delta->path, err));
        }
    }
    return 0;
}

/* Sorts by volume and path. The deltas of one path stay in the order of their list. */
static int compare_deltas(const void *one_item, const void *other_item)
{
    const struct hutch__delta *one = ((const struct past_delta *)one_item)->delta;
    const struct hutch__delta *other = ((const struct past_delta *)other_item)->delta;
    if (one->volume != other->volume)
        return one->volume < other->volume ? -1 : 1;
    int by_path = hutch__compare_in_walk_order(one->path, other->path);
    if (by_path != 0 || one == other)
        return by_path;
    return one < other ? -1 : 1;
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

static int plan_clone_write(struct undo *undo, struct hutch__target *clone, const char *path,
                            struct hutch__side wanted, bool *is_possible, hutch_error **err)
{
    HUTCH_TRY(is_available(clone->volume, path, &wanted, is_possible, err));
    if (!*is_possible) {
        hutch__error_set(undo->review->warning, HUTCH_ELIMIT, 0,
                         "'%.300s' stays as it is, because its earlier version was not kept; it "
                         "was ignored, was over 64 MiB, or met a full disk",
                         path);
        return 0;
    }
    struct hutch__write write;
    HUTCH_TRY(hutch__target_look(clone, path, &write, err));
    write.new = wanted;
    if (hutch__sides_equal(&write.old, &write.new))
        return 0;
    return hutch__writes_append(&undo->in_clone, write, path, err);
}

/* Returns the base that a path has once its deltas are played backwards. The base must hold no edit
 * of the host's that the clone loses, or the sandbox would seem to revert it. Nor must it hold work
 * of the sandbox's that the host lacks, or a refresh would revert that. */
static struct hutch__side earlier_base(struct hutch__side base, const struct past_delta *past,
                                       size_t count)
{
    bool has_passed_apply = false;
    bool has_passed_undo = false;
    bool is_reversed = false;
    for (size_t i = 0; i < count; i++) {
        const struct hutch__delta *delta = past[i].delta;
        if (delta->place == HUTCH_DELTA_VIEW)
            continue;
        has_passed_apply |= past[i].treatment == KEEP_APPLY;
        has_passed_undo |= past[i].treatment == KEEP_UNDO;
        if (past[i].treatment != REVERSE)
            continue;
        bool fits = hutch__sides_equal(&base, &delta->after);
        /* After an apply was undone or redone, it is not known which of its work the host has. */
        if (!fits && has_passed_undo)
            return HUTCH_LOST_SIDE;
        /* An apply that is taken back leaves the base even if later edits of the host's are in it.
         */
        bool leaves_project = delta->place == HUTCH_DELTA_PROJECT && !is_reversed;
        if (fits || has_passed_apply || leaves_project) {
            base = delta->before;
            is_reversed = true;
        }
    }
    return base;
}

/* Plays the deltas of one path backwards. */
static int plan_path(struct undo *undo, struct hutch__target *clone, const struct past_delta *past,
                     size_t count, hutch_error **err)
{
    struct hutch__volume *volume = past[0].delta->volume;
    const char *path = past[0].delta->path;
    struct hutch__entry old_base;
    hutch__entries_find(&volume->base, path, &old_base);
    struct hutch__entry base = { .path = path, .side = earlier_base(old_base.side, past, count) };
    const struct hutch__side *viewed = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct hutch__delta *delta = past[i].delta;
        if (delta->place == HUTCH_DELTA_VIEW)
            viewed = &delta->before;
        if (delta->place != HUTCH_DELTA_PROJECT || past[i].treatment != REVERSE)
            continue;
        struct hutch__change reversed = { .volume = volume,
                                          .old = delta->after,
                                          .new = delta->before };
        struct hutch__findings *findings = &undo->on_host.volumes[volume - undo->review->volumes];
        HUTCH_TRY(hutch__changes_append(&findings->changes, reversed, path, err));
    }
    bool is_possible = true;
    if (viewed)
        HUTCH_TRY(plan_clone_write(undo, clone, path, *viewed, &is_possible, err));
    if (!is_possible || hutch__sides_equal(&base.side, &old_base.side))
        return 0;
    return hutch__deltas_add_base(&undo->deltas, volume, &base, err);
}

static int plan_volume(struct undo *undo, struct hutch__volume *volume,
                       const struct past_delta *sorted, hutch_error **err)
{
    HUTCH_AUTO_TARGET clone = hutch__target_of(volume, HUTCH_IN_CLONE, HUTCH_READ_STORE);
    size_t first_write = undo->in_clone.count;
    for (size_t i = 0; i < undo->past.count;) {
        size_t end = i + 1;
        while (end < undo->past.count && sorted[end].delta->volume == sorted[i].delta->volume &&
               strcmp(sorted[end].delta->path, sorted[i].delta->path) == 0)
            end++;
        if (sorted[i].delta->volume == volume)
            HUTCH_TRY(plan_path(undo, &clone, &sorted[i], end - i, err));
        i = end;
    }
    return hutch__writes_complete(&undo->in_clone, first_write, HUTCH_IN_CLONE, err);
}

static int plan(struct undo *undo, hutch_error **err)
{
    struct hutch__review *review = undo->review;
    HUTCH_AUTO_FREE struct past_delta *sorted = calloc(undo->past.count + 1, sizeof(*sorted));
    if (!sorted)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < undo->past.count; i++)
        sorted[i] = (struct past_delta){ &undo->past.items[i], undo->treatments.items[i] };
    qsort(sorted, undo->past.count, sizeof(*sorted), compare_deltas);
    HUTCH_TRY(hutch__pending_init(&undo->on_host, review, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(plan_volume(undo, &review->volumes[i], sorted, err));
    if (undo->in_clone.blocked_path)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "ignored files of the sandbox are in the way of '%.300s', so nothing "
                           "was undone; delete or discard them first",
                           undo->in_clone.blocked_path);
    HUTCH_TRY(hutch__pending_plan(&undo->on_host, HUTCH_ON_CONFLICT_LEAVE, err));
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    if (hutch__name_conflicts(&undo->on_host, &names))
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the host has changed %s again where step %" PRIu64 " did, so nothing "
                           "was undone; `hutch diff --step %" PRIu64 "` shows what that wrote",
                           hutch__buf_text(&names), undo->history.items[undo->first].number,
                           undo->history.items[undo->first].number);
    return 0;
}

/* A large file that was copied from the project is known by its stamp, which must be the base's. */
static int stamp_unread_files(struct undo *undo, hutch_error **err)
{
    for (size_t i = 0; i < undo->in_clone.count; i++) {
        const struct hutch__write *write = &undo->in_clone.items[i];
        if (write->is_skipped)
            hutch__error_set(undo->review->warning, HUTCH_ECONFLICT, 0,
                             "'%.300s' was written during the undo, and stays as it is",
                             write->path);
        if (!write->written_stamp || hutch__side_is_hashed(&write->new))
            continue;
        struct hutch__entry entry;
        hutch__entries_find(&write->volume->base, write->path, &entry);
        entry.stamps[HUTCH_IN_CLONE] = write->written_stamp;
        HUTCH_TRY(hutch__deltas_add_base(&undo->deltas, write->volume, &entry, err));
    }
    return 0;
}

/* Moves the base ahead of the files, so that an undo which is killed loses nothing. The sandbox
 * then only seems to have changes that the host has too. If the base came last, a refresh would
 * take the undone apply for the host's edit, and revert the sandbox's work. Repeating an apply has
 * that danger the other way round, so there the base is marked as lost, which at worst gives a
 * conflict. */
static int move_base_early(const struct undo *undo, hutch_error **err)
{
    HUTCH_AUTO_DELTAS(early);
    for (size_t i = 0; i < undo->deltas.count; i++) {
        struct hutch__delta delta = undo->deltas.items[i];
        const struct hutch__changes *on_host =
            &undo->on_host.volumes[delta.volume - undo->review->volumes].changes;
        if (undo->takes_back_undo && hutch__changes_find(on_host, delta.path))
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
    r = hutch__checkout(&undo->in_clone, &undo->deltas, err);
    HUTCH_TRY(stamp_unread_files(undo, err));
    for (size_t i = 0; i < undo->deltas.count; i++)
        HUTCH_TRY(hutch__deltas_add(&all, undo->deltas.items[i], undo->deltas.items[i].path, err));
    hutch__history_commit(review, HUTCH_STEP_UNDO, undo->description, &all, NULL);
    for (size_t i = 0; r == 0 && i < review->count; i++)
        r = hutch__restore_repository(&review->volumes[i], err);
    return r;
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
    const hutch_review_options *options = review->options;
    HUTCH_AUTO_PROJECT_LOCK(lock);
    HUTCH_CLEANUP(undo_clear) struct undo undo = { .review = review };
    HUTCH_TRY(hutch__lock_projects_to_write(review, &lock, err));
    /* What is not recorded could not be brought back after the undo, so this must succeed. */
    HUTCH_TRY(
        hutch__record_step(review, HUTCH_STEP_BACKGROUND, HUTCH_BACKGROUND_DESCRIPTION, NULL, err));
    HUTCH_TRY(hutch__history_list(review, &undo.history, err));
    if (options->flags & HUTCH_REVIEW_STEP)
        HUTCH_TRY(choose_steps_after(&undo, options->step, err));
    else
        HUTCH_TRY(choose_newest_step(&undo, options->flags & HUTCH_UNDO_APPLY, err));
    HUTCH_TRY(read_steps(&undo, err));
    HUTCH_TRY(plan(&undo, err));
    HUTCH_TRY(carry_out(&undo, err));
    hutch__project_lock_release(&lock);
    return report(&undo, err);
}
