#include "review/verbs/apply.h"

#include <string.h>
#include <strings.h>

#include "review/clone/refresh.h"
#include "review/recovery.h"
#include "review/report.h"
#include "review/review.h"
#include "review/store/history.h"
#include "review/store/objects.h"
#include "review/transaction/journal.h"
#include "review/transaction/transaction.h"
#include "review/user_paths.h"

enum { CONFLICTS_NAMED_MAX = 5 };

static enum hutch__on_conflict on_conflict_of(const hutch_review_options *options)
{
    if (options->flags & HUTCH_CONFLICT_HOST)
        return HUTCH_ON_CONFLICT_KEEP_TARGET;
    if (options->flags & HUTCH_CONFLICT_SANDBOX)
        return HUTCH_ON_CONFLICT_TAKE_CHANGE;
    if (options->flags & HUTCH_CONFLICT_MARKERS)
        return HUTCH_ON_CONFLICT_MARK;
    return HUTCH_ON_CONFLICT_LEAVE;
}

static int list_and_plan(struct hutch__review *review, struct hutch__pending *out,
                         hutch_error **err)
{
    HUTCH_TRY(hutch__pending_list(review, HUTCH_TO_APPLY, out, err));
    return hutch__pending_plan(out, on_conflict_of(review->options), err);
}

/* The refuse_*() functions check for the reasons to refuse a whole apply. If a message suggests a
 * way out that discards work, it must say which work would be lost. */

/* The digest with the changes that the host has already is accepted too, so that an apply which was
 * killed after its commit can be repeated. */
static bool has_digest(const struct hutch__pending *pending, const char *digest)
{
    return strcmp(hutch__pending_digest(pending, false).text, digest) == 0 ||
           strcmp(hutch__pending_digest(pending, true).text, digest) == 0;
}

static bool is_part_of(const struct hutch__pending *part, const struct hutch__pending *all)
{
    for (size_t i = 0; i < part->review->count; i++) {
        for (size_t k = 0; k < part->volumes[i].changes.count; k++) {
            const struct hutch__change *change = &part->volumes[i].changes.items[k];
            const struct hutch__change *shown =
                hutch__changes_find(&all->volumes[i].changes, change->path);
            if (!change->is_in_target &&
                (!shown || !hutch__sides_equal(&shown->old, &change->old) ||
                 !hutch__sides_equal(&shown->new, &change->new)))
                return false;
        }
    }
    return true;
}

/* The caller's `expected_digest` must be that of the selected changes, or that of all changes. */
static int refuse_other_digest(const struct hutch__pending *selected, hutch_error **err)
{
    struct hutch__review *review = selected->review;
    const char *expected = review->options->expected_digest;
    if (has_digest(selected, expected))
        return 0;
    size_t count = hutch__pending_count(selected);
    if (review->options->paths) {
        HUTCH_AUTO_PENDING(all);
        HUTCH_TRY(hutch__select_everything(review, err));
        HUTCH_TRY(list_and_plan(review, &all, err));
        if (has_digest(&all, expected) && is_part_of(selected, &all))
            return 0;
        count += hutch__pending_count(&all);
    }
    if (!count)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "there are no changes to match that digest; they have been applied or "
                           "discarded already, or the sandbox has undone them");
    return hutch__fail(err, HUTCH_ECONFLICT,
                       "the changes are not those of that digest, so nothing was applied; look at "
                       "`hutch diff` again, with the same --ignored, --git and --exclude");
}

static int refuse_path(const struct hutch__change *change, hutch_error **err)
{
    if (!(change->volume->review->options->flags & HUTCH_APPLY_GIT) &&
        hutch__is_under_git(change->path))
        return hutch__fail(err, HUTCH_EDENIED,
                           "'%.300s' belongs to git, whose hooks and config run on the host, so "
                           "nothing was applied; bring commits over with --branch, name other "
                           "paths, or allow it with --git",
                           change->path);
    /* A directory comes before what it holds, so the last part of each path is enough. */
    const char *name = hutch__path_last_name(change->path);
    if (strncasecmp(name, HUTCH_JOURNAL_NAME, strlen(HUTCH_JOURNAL_NAME)) == 0)
        return hutch__fail(err, HUTCH_EDENIED,
                           "'%.300s' has a name that apply keeps for its own files, so nothing was "
                           "applied; rename it in the sandbox, or name other paths",
                           change->path);
    return 0;
}

size_t hutch__name_conflicts(const struct hutch__pending *pending, struct hutch__buf *names)
{
    size_t count = 0;
    for (size_t i = 0; i < pending->review->count; i++) {
        for (size_t k = 0; k < pending->volumes[i].changes.count; k++) {
            const struct hutch__change *change = &pending->volumes[i].changes.items[k];
            if (change->conflicts && change->is_unmerged && ++count <= CONFLICTS_NAMED_MAX)
                hutch__buf_printf(names, "%s'%.150s'", count > 1 ? ", " : "", change->path);
        }
    }
    if (count > CONFLICTS_NAMED_MAX)
        hutch__buf_printf(names, " and %zu more", count - CONFLICTS_NAMED_MAX);
    return count;
}

static int refuse_conflicts(const struct hutch__pending *pending, hutch_error **err)
{
    enum hutch__on_conflict on_conflict = on_conflict_of(pending->review->options);
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    if (pending->writes.blocked_path)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the host has changed or keeps something in the way of '%.300s', so "
                           "nothing was applied; that is a file above it, a directory with other "
                           "files, or a name that differs only in case; move it away, discard that "
                           "path, or name other paths",
                           pending->writes.blocked_path);
    if (!hutch__name_conflicts(pending, &names))
        return 0;
    if (on_conflict == HUTCH_ON_CONFLICT_MARK)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the host has changed %s too, and markers only fit where both sides "
                           "have a text, so nothing was applied; first apply those paths with "
                           "--on-conflict host or sandbox",
                           hutch__buf_text(&names));
    return hutch__fail(err, HUTCH_ECONFLICT,
                       "the host has changed %s too, and the edits conflict, so nothing was "
                       "applied; choose with --on-conflict host, sandbox or markers, or name other "
                       "paths",
                       hutch__buf_text(&names));
}

static int check(const struct hutch__pending *pending, hutch_error **err)
{
    if (pending->review->options->expected_digest)
        HUTCH_TRY(refuse_other_digest(pending, err));
    for (size_t i = 0; i < pending->review->count; i++)
        for (size_t k = 0; k < pending->volumes[i].changes.count; k++)
            HUTCH_TRY(refuse_path(&pending->volumes[i].changes.items[k], err));
    return refuse_conflicts(pending, err);
}

static bool keep_versions(struct hutch__write *write)
{
    struct hutch__version old = {
        .volume = write->volume, .side = &write->old, .tree = HUTCH_IN_PROJECT, .path = write->path
    };
    if (!hutch__version_keep(&old))
        return false;
    /* Any other new version is stored already, or is too large and stays in the clone. */
    return !write->has_text ||
           hutch__object_store_text(write->volume->review, &write->new, &write->text);
}

int hutch__add_project_deltas(struct hutch__pending *pending, struct hutch__deltas *deltas,
                              hutch_error **err)
{
    for (size_t i = 0; i < pending->writes.count; i++) {
        struct hutch__write *write = &pending->writes.items[i];
        if (!keep_versions(write)) {
            if (errno != ENOSPC && errno != EDQUOT)
                return hutch__fail_to_read(write->path, err);
            hutch__error_set(pending->review->warning, HUTCH_ENO_SPACE, 0, HUTCH_FULL_DISK_WARNING);
        }
        struct hutch__delta delta = { .place = HUTCH_DELTA_PROJECT,
                                      .volume = write->volume,
                                      .before = write->old,
                                      .after = write->new };
        HUTCH_TRY(hutch__deltas_add(deltas, delta, write->path, err));
    }
    return 0;
}

/* The sandbox's version becomes the base. Where the merge has made something else of it, that is
 * now an edit of the host's, which the refresh brings to the sandbox. */
static int add_base_deltas(const struct hutch__changes *changes, struct hutch__deltas *deltas,
                           hutch_error **err)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        struct hutch__entry entry = { .path = change->path,
                                      .side = change->new,
                                      .stamps[HUTCH_IN_CLONE] = change->stamp };
        HUTCH_TRY(hutch__change_move_base(change, &entry, deltas, err));
        struct hutch__delta viewed = { .place = HUTCH_DELTA_VIEW,
                                       .volume = change->volume,
                                       .after = change->new,
                                       .is_unrecorded = true };
        HUTCH_TRY(hutch__deltas_add(deltas, viewed, change->path, err));
    }
    return 0;
}

/* Gives the new base the stamps of the files that were written, so that the refresh need not read
 * them all again. The user can edit a file only after the last one was staged. So the time of one
 * that was staged a clock's tick before that shows any such edit. */
static void stamp_written_files(const struct hutch__pending *pending, struct hutch__volume *volume,
                                struct hutch__deltas *deltas)
{
    const struct hutch__writes *writes = &pending->writes;
    unsigned long long last_staged_ns = 0;
    for (size_t i = 0; i < writes->count; i++)
        if (writes->items[i].staged.modified_ns > last_staged_ns)
            last_staged_ns = writes->items[i].staged.modified_ns;
    HUTCH_AUTO_CURSOR(cursor, volume->project);
    struct hutch__write_range range = hutch__writes_of_volume(writes, volume);
    for (size_t i = 0; i < deltas->count; i++) {
        struct hutch__delta *delta = &deltas->items[i];
        if (delta->volume != volume || delta->place != HUTCH_DELTA_BASE)
            continue;
        const struct hutch__write *write =
            hutch__writes_find(writes, range.first, range.end, delta->path);
        if (!write || !write->staged.mode || !hutch__sides_equal(&write->new, &delta->after) ||
            write->staged.modified_ns + HUTCH_CLOCK_TICK_US * 1000ULL > last_staged_ns)
            continue;
        const char *name;
        int parent = hutch__cursor_parent(&cursor, delta->path, &name);
        struct stat status;
        hutch__stat_entry(parent, name, &status);
        struct hutch__stamp found = hutch__stamp_of(&status);
        if (hutch__stamps_match_but_for_ctime(&found, &write->staged))
            delta->stamps[HUTCH_IN_PROJECT] = hutch__short_stamp(&status);
    }
}

static int compare_ignoring_case(const void *one, const void *other)
{
    return strcasecmp(*(const char *const *)one, *(const char *const *)other);
}

/* A transaction that finds a name taken blames the host. If two new names differ only in case, the
 * likely cause is rather a file system that cannot tell them apart. */
static int explain_failure(const struct hutch__writes *writes, int code, hutch_error **err)
{
    HUTCH_AUTO_FREE const char **paths = calloc(writes->count + 1, sizeof(*paths));
    size_t count = 0;
    for (size_t i = 0; paths && i < writes->count; i++)
        if (!writes->items[i].old.mode && writes->items[i].volume == writes->items[0].volume)
            paths[count++] = writes->items[i].path;
    if (count < 2 || (code != HUTCH_ECONFLICT && code != HUTCH_ESYSTEM))
        return code;
    qsort(paths, count, sizeof(*paths), compare_ignoring_case);
    for (size_t i = 1; i < count; i++)
        if (strcasecmp(paths[i - 1], paths[i]) == 0)
            return hutch__wrap(err, HUTCH_ECONFLICT,
                               "'%.200s' and '%.200s' differ only in case, so if the host ignores "
                               "case, rename one in the sandbox",
                               paths[i - 1], paths[i]);
    return code;
}

static int write_to_projects(struct hutch__pending *pending, hutch_error **err)
{
    struct hutch__review *review = pending->review;
    HUTCH_AUTO_DELTAS(deltas);
    HUTCH_TRY(hutch__add_project_deltas(pending, &deltas, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(add_base_deltas(&pending->volumes[i].changes, &deltas, err));
    /* The step comes first, so that even an apply that is killed after its commit can be undone.
     * One that only repeats such an apply is no step. */
    struct hutch__step_name step = { 0 };
    HUTCH_AUTO(hutch_error) problem = NULL;
    if (hutch__pending_count(pending) &&
        hutch__history_add(review, HUTCH_STEP_APPLY, "hutch apply", &deltas, &step, &problem) < 0)
        hutch__error_set(review->warning, HUTCH_ESYSTEM, 0, "this cannot be undone: %s",
                         hutch_error_message(problem));
    int r = hutch__transaction_run(&pending->writes, review->warning, err);
    if (r < 0) {
        hutch__history_remove(review, step);
        return explain_failure(&pending->writes, r, err);
    }
    for (size_t i = 0; i < review->count; i++)
        stamp_written_files(pending, &review->volumes[i], &deltas);
    /* The apply has succeeded. Without a new base its changes are merely ones that the host has. */
    if (hutch__deltas_commit(review, &deltas, NULL) == 0 && pending->is_recorded)
        hutch__refresh(review);
    return 0;
}

int hutch__review_apply(struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_PROJECT_LOCK(lock);
    HUTCH_AUTO_PENDING(pending);
    HUTCH_TRY(hutch__lock_projects_to_write(review, &lock, err));
    HUTCH_TRY(hutch__select_existing_paths(review, err));
    HUTCH_TRY(list_and_plan(review, &pending, err));
    HUTCH_TRY(check(&pending, err));
    if (review->options->flags & HUTCH_REVIEW_CHECK_ONLY)
        return 0;
    HUTCH_TRY(write_to_projects(&pending, err));
    hutch__project_lock_release(&lock);
    HUTCH_TRY(hutch__report_list(&pending, err));
    return hutch__report_omissions(&pending, err);
}
