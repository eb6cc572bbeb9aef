#include "review/review.h"

#include <string.h>
#include <strings.h>

#include "review/drop.h"
#include "review/recovery.h"
#include "review/report.h"
#include "review/scan/baseline.h"
#include "review/scan/links.h"
#include "review/transaction/journal.h"
#include "review/transaction/transaction.h"
#include "review/user_paths.h"

enum {
    MANY_CHANGES = 1000,
    CONFLICTS_NAMED_MAX = 5,
};

static int scan(const struct hutch__review *review, enum hutch__scan_effort effort,
                struct hutch__changes *changes, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__changes_scan(changes, &review->volumes[i], effort, err));
    return 0;
}

/* Works like scan(), and also lists the other hard links that an apply would write. */
static int scan_with_links(const struct hutch__review *review, enum hutch__scan_effort effort,
                           struct hutch__changes *changes, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++) {
        size_t first = changes->count;
        HUTCH_TRY(hutch__changes_scan(changes, &review->volumes[i], effort, err));
        HUTCH_TRY(hutch__links_resolve(changes, first, err));
    }
    return 0;
}

int hutch__review_prepare_start(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_TRY(hutch__review_recover(review, err));
    for (size_t i = 0; i < review->count; i++) {
        struct hutch__volume *volume = &review->volumes[i];
        if (!hutch__baseline_needs_recording(volume))
            continue;
        HUTCH_TRY(hutch__volume_select_all(volume, err));
        HUTCH_TRY(hutch__baseline_renew(volume, volume->cancel, err));
    }
    return 0;
}

int hutch__review_check_unchanged(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(hutch__review_recover(review, err));
    HUTCH_TRY(hutch__select_everything(review, err));
    HUTCH_TRY(scan(review, HUTCH_SCAN_FIRST_ONLY, &changes, err));
    if (changes.count)
        return hutch__fail(err, HUTCH_EUNAPPLIED, "it has changes that are not applied");
    return 0;
}

int hutch__review_diff(const struct hutch__review *review, char *digest, hutch_error **err)
{
    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(hutch__review_recover(review, err));
    HUTCH_TRY(hutch__select_existing_paths(review, err));
    HUTCH_TRY(scan_with_links(review, HUTCH_SCAN_FULL, &changes, err));
    HUTCH_TRY(hutch__changes_find_renames(&changes, err));
    HUTCH_TRY(hutch__report_diff(review, &changes, err));
    if (digest)
        memcpy(digest, hutch__changes_digest(&changes).text, HUTCH_DIGEST_SIZE);
    return 0;
}

/* Lists the changes that a discard will drop. A discard is how a user gets rid of changes that
 * cannot be read, so a failed scan is only a warning. */
static int list_for_discard(const struct hutch__review *review, struct hutch__changes *changes,
                            hutch_error **err)
{
    HUTCH_AUTO(hutch_error) scan_error = NULL;
    int r = scan(review, HUTCH_SCAN_TOLERANT, changes, &scan_error);
    if (r == HUTCH_ECANCELLED)
        return hutch__fail(err, r, "cancelled");
    if (r < 0)
        hutch__error_set(review->warning, r, 0,
                         "more was discarded than is listed, because the list failed: %s",
                         hutch_error_message(scan_error));
    hutch__changes_keep_selected(changes);
    return 0;
}

int hutch__review_check_discard(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_TRY(hutch__review_recover(review, err));
    HUTCH_TRY(hutch__select_paths_to_discard(review, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__drop_check(&review->volumes[i], err));
    return 0;
}

int hutch__review_discard(const struct hutch__review *review, hutch_error **err)
{
    /* This check also sets the selection of each volume, which the code below uses. */
    HUTCH_TRY(hutch__review_check_discard(review, err));
    HUTCH_AUTO_CHANGES(changes);
    if (review->options->on_change)
        HUTCH_TRY(list_for_discard(review, &changes, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__drop_selection(review, &review->volumes[i], HUTCH_DROP_DISCARDED, err));
    return hutch__report_list(review, &changes, err);
}

/* The refuse_*() functions check for the reasons to refuse a whole apply. If a message suggests a
 * way out that discards work, it must say which work would be lost. */

/* The caller's `expected_digest` must be that of the selected changes, or that of all changes. */
static int refuse_other_digest(const struct hutch__review *review,
                               const struct hutch__changes *selected, hutch_error **err)
{
    const char *expected = review->options->expected_digest;
    if (strcmp(hutch__changes_digest(selected).text, expected) == 0)
        return 0;
    HUTCH_AUTO_CHANGES(all);
    if (review->options->paths) {
        HUTCH_TRY(hutch__select_everything(review, err));
        HUTCH_TRY(scan_with_links(review, HUTCH_SCAN_FULL, &all, err));
    }
    if (!selected->count && !all.count)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "there are no changes to match that digest; they have been applied or "
                           "discarded already, or the sandbox has undone them");
    if (!all.count || strcmp(hutch__changes_digest(&all).text, expected) != 0)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the changes are not those of that digest, so nothing was applied; look "
                           "at `hutch diff` again");
    /* Listing all changes has selected everything, so select the caller's paths again. */
    return hutch__select_paths(review, err);
}

static int refuse_git(const struct hutch__changes *changes, hutch_error **err)
{
    for (size_t i = 0; i < changes->count; i++)
        if (hutch__is_under_git(changes->items[i].path))
            return hutch__fail(err, HUTCH_EDENIED,
                               "'%.300s' belongs to git, whose hooks and config run on the host, "
                               "so nothing was applied; name other paths, allow it with --git, or "
                               "discard that .git with any commits that the sandbox has made",
                               changes->items[i].path);
    return 0;
}

static int refuse_reserved_names(const struct hutch__changes *changes, hutch_error **err)
{
    /* A directory comes before what it holds, so the last part of each path is enough. */
    for (size_t i = 0; i < changes->count; i++) {
        const char *path = changes->items[i].path;
        const char *slash = strrchr(path, '/');
        const char *name = slash ? slash + 1 : path;
        if (strncasecmp(name, HUTCH_JOURNAL_NAME, strlen(HUTCH_JOURNAL_NAME)) == 0)
            return hutch__fail(err, HUTCH_EDENIED,
                               "'%.300s' has a name that apply keeps for its own files, so nothing "
                               "was applied; rename it in the sandbox, or name other paths",
                               path);
    }
    return 0;
}

static int refuse_conflicts(const struct hutch__changes *changes, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    const struct hutch__change *directory = NULL;
    size_t count = 0;
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (!change->conflicts)
            continue;
        count++;
        if (count <= CONFLICTS_NAMED_MAX)
            hutch__buf_printf(&names, "%s'%.150s'", names.length ? ", " : "", change->path);
        if (!directory && S_ISDIR(change->new.mode) && hutch__changes_has_child(changes, i))
            directory = change;
    }
    if (!count)
        return 0;
    if (count > CONFLICTS_NAMED_MAX)
        hutch__buf_printf(&names, " and %zu more", count - CONFLICTS_NAMED_MAX);
    /* Discarding such a directory would also drop all the sandbox's work below it. */
    if (directory)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the host has changed %s since the review began, so nothing was "
                           "applied; the sandbox has work in '%.150s', so make that a directory of "
                           "mode %03o on the host, or name other paths",
                           hutch__buf_text(&names), directory->path,
                           (unsigned)directory->new.mode & 0777);
    return hutch__fail(err, HUTCH_ECONFLICT,
                       "the host has changed %s since the review began, so nothing was applied; "
                       "keep the host's with `hutch discard ID PATH`, take the sandbox's with "
                       "`hutch cp`, or name other paths",
                       hutch__buf_text(&names));
}

static int check_changes_to_apply(const struct hutch__review *review,
                                  const struct hutch__changes *changes, hutch_error **err)
{
    if (review->options->expected_digest)
        HUTCH_TRY(refuse_other_digest(review, changes, err));
    if (!(review->options->flags & HUTCH_APPLY_GIT))
        HUTCH_TRY(refuse_git(changes, err));
    HUTCH_TRY(refuse_reserved_names(changes, err));
    return refuse_conflicts(changes, err);
}

/* Added files are read and hashed here only if there is a digest to check. */
static int scan_for_apply(const struct hutch__review *review, struct hutch__changes *changes,
                          hutch_error **err)
{
    if (review->options->expected_digest)
        return scan_with_links(review, HUTCH_SCAN_FULL, changes, err);
    return scan_with_links(review, HUTCH_SCAN_QUICK, changes, err);
}

int hutch__review_check_apply(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(hutch__review_recover(review, err));
    HUTCH_TRY(hutch__select_existing_paths(review, err));
    int r = scan_for_apply(review, &changes, err);
    /* A running sandbox may delete a file during the scan, which is no reason to refuse. */
    if (r == HUTCH_ECONFLICT) {
        hutch__error_clear(err);
        return 0;
    }
    HUTCH_TRY(r);
    return check_changes_to_apply(review, &changes, err);
}

/* The apply has been committed, so a failure here is not reported as an error. What stays in the
 * source equals the project's files, and the next call tries to drop it again. */
static void drop_applied_changes(const struct hutch__review *review, struct hutch__volume *volume,
                                 const struct hutch__changes *changes)
{
    /* Dropping a selected path renews its stamps in the baseline, but not those of its parent
     * directories. A parent that this apply has created needs a new stamp too, so select it. */
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (change->volume != volume)
            continue;
        if (hutch__selection_add_stamp(&volume->selection, change->path, NULL) < 0)
            return;
    }
    enum hutch__drop_reason reason =
        changes->count > MANY_CHANGES ? HUTCH_DROP_APPLIED_MANY : HUTCH_DROP_APPLIED;
    if (hutch__drop_selection(review, volume, reason, NULL) == 0)
        hutch__pending_remove(volume);
}

static int apply_under_lock(const struct hutch__review *review, struct hutch__changes *changes,
                            hutch_error **err)
{
    HUTCH_AUTO_PROJECT_LOCK(lock);
    bool was_committed = false;
    HUTCH_TRY(hutch__lock_and_recover(review, &lock, &was_committed, err));
    /* If an apply was killed after its commit, repeating the same command must succeed. The paths
     * that it deleted are gone by then, and no changes are left to match its digest. So in that
     * case a path need not exist, and an empty list of changes is not checked. */
    if (was_committed)
        HUTCH_TRY(hutch__select_paths(review, err));
    else
        HUTCH_TRY(hutch__select_existing_paths(review, err));
    HUTCH_TRY(scan_for_apply(review, changes, err));
    if (!was_committed || changes->count)
        HUTCH_TRY(check_changes_to_apply(review, changes, err));

    for (size_t i = 0; i < review->count; i++)
        hutch__pending_save(&review->volumes[i], changes);
    HUTCH_TRY(hutch__transaction_run(changes, review->warning, err));
    for (size_t i = 0; i < review->count; i++)
        drop_applied_changes(review, &review->volumes[i], changes);
    return 0;
}

int hutch__review_apply(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(apply_under_lock(review, &changes, err));
    /* A failure is ignored, because a rename is then reported as a deletion and an addition. */
    hutch__changes_find_renames(&changes, NULL);
    return hutch__report_list(review, &changes, err);
}
