#include "review/review.h"

#include <string.h>

#include "review/drop.h"
#include "review/links.h"
#include "review/pending.h"
#include "review/refusals.h"
#include "review/report.h"
#include "review/selection.h"
#include "review/transaction/journal.h"
#include "review/transaction/project_lock.h"
#include "review/transaction/transaction.h"

enum { MANY_CHANGES = 1000 };

static int scan(const struct hutch__review *review, enum hutch__scan_effort effort,
                struct hutch__changes *changes, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__changes_scan(changes, &review->volumes[i], effort, err));
    return 0;
}

/* The same, with the other hard links that an apply of those changes would write. */
static int scan_for_apply(const struct hutch__review *review, enum hutch__scan_effort effort,
                          struct hutch__changes *changes, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++) {
        size_t first = changes->count;
        HUTCH_TRY(hutch__changes_scan(changes, &review->volumes[i], effort, err));
        HUTCH_TRY(hutch__links_resolve(changes, first, err));
    }
    return 0;
}

/* Sets *was_committed if an interrupted apply of this sandbox turns out to have got through. */
static int lock_and_recover(const struct hutch__review *review, struct hutch__project_lock *lock,
                            bool *was_committed, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__project_lock_add(lock, review->volumes[i].source, err));
    HUTCH_TRY(hutch__project_lock_take(lock, &review->wait, err));
    HUTCH_TRY(hutch__transaction_recover(review->volumes, review->count, err));
    for (size_t i = 0; i < review->count; i++) {
        struct hutch__volume *volume = &review->volumes[i];
        /* An apply that we waited for may have dropped the layer. */
        HUTCH_TRY(hutch__volume_open_layer(volume, err));
        if (hutch__pending_exists(volume))
            HUTCH_TRY(hutch__pending_settle(review, volume, was_committed, err));
    }
    return 0;
}

int hutch__review_recover(const struct hutch__review *review, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++) {
        const struct hutch__volume *volume = &review->volumes[i];
        if (hutch__journal_exists(volume->host) || hutch__pending_exists(volume)) {
            HUTCH_AUTO_PROJECT_LOCK(lock);
            bool was_committed = false;
            return lock_and_recover(review, &lock, &was_committed, err);
        }
    }
    return 0;
}

int hutch__review_check(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(hutch__review_recover(review, err));
    HUTCH_TRY(hutch__select(review, NULL, false, err));
    HUTCH_TRY(scan(review, HUTCH_SCAN_FIRST_ONLY, &changes, err));
    return changes.count ? hutch__fail(err, HUTCH_EUNAPPLIED, "it has changes that are not applied")
                         : 0;
}

int hutch__review_diff(const struct hutch__review *review, char *digest, hutch_error **err)
{
    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(hutch__review_recover(review, err));
    HUTCH_TRY(hutch__select(review, review->options->paths, true, err));
    HUTCH_TRY(scan_for_apply(review, HUTCH_SCAN_FULL, &changes, err));
    HUTCH_TRY(hutch__changes_pair(&changes, err));
    HUTCH_TRY(hutch__report(review, &changes, true, err));
    if (digest)
        memcpy(digest, hutch__changes_digest(&changes).text, HUTCH_DIGEST_SIZE);
    return 0;
}

/* A discard is the remedy for changes that cannot be read, so it goes on without the list. */
static int list_for_discard(const struct hutch__review *review, struct hutch__changes *changes,
                            hutch_error **err)
{
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = scan(review, HUTCH_SCAN_TOLERANT, changes, &problem);
    if (r == HUTCH_ECANCELLED)
        return hutch__fail(err, r, "cancelled");
    if (r < 0)
        hutch__error_set(review->warning, r, 0,
                         "more was discarded than is listed, because the list failed: %s",
                         hutch_error_message(problem));
    hutch__changes_keep_covered(changes);
    return 0;
}

int hutch__review_discard(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_TRY(hutch__review_recover(review, err));
    HUTCH_TRY(hutch__select_for_discard(review, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__drop_check(&review->volumes[i], err));
    if (review->options->flags & HUTCH_REVIEW_CHECK_ONLY)
        return 0;
    HUTCH_AUTO_CHANGES(changes);
    if (review->options->on_change)
        HUTCH_TRY(list_for_discard(review, &changes, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__drop_wanted(review, &review->volumes[i], HUTCH_DROP_DISCARDED, err));
    return hutch__report(review, &changes, false, err);
}

/* The digest of all changes vouches for any part of them. */
static int check_digest(const struct hutch__review *review, const struct hutch__changes *chosen,
                        hutch_error **err)
{
    const char *expected = review->options->expected_digest;
    if (strcmp(hutch__changes_digest(chosen).text, expected) == 0)
        return 0;
    HUTCH_AUTO_CHANGES(all);
    if (review->options->paths) {
        HUTCH_TRY(hutch__select(review, NULL, false, err));
        HUTCH_TRY(scan_for_apply(review, HUTCH_SCAN_FULL, &all, err));
    }
    if (!chosen->count && !all.count)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "there are no changes to match that digest; they have been applied or "
                           "discarded already, or the sandbox has undone them");
    if (!all.count || strcmp(hutch__changes_digest(&all).text, expected) != 0)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the changes are not those of that digest, so nothing was applied; look "
                           "at `hutch diff` again");
    return hutch__select(review, review->options->paths, false, err);
}

/* Finds what an apply would write, or why it is refused. */
static int choose_changes(const struct hutch__review *review, bool was_committed,
                          struct hutch__changes *changes, hutch_error **err)
{
    const hutch_review_options *options = review->options;
    HUTCH_TRY(hutch__select(review, options->paths, !was_committed, err));
    int r = scan_for_apply(review, options->expected_digest ? HUTCH_SCAN_FULL : HUTCH_SCAN_QUICK,
                           changes, err);
    /* A sandbox that still runs may delete a file under the scan. That is no reason to refuse. */
    if (r == HUTCH_ECONFLICT && options->flags & HUTCH_REVIEW_CHECK_ONLY) {
        hutch__error_clear(err);
        return 0;
    }
    HUTCH_TRY(r);
    /* An apply that was killed after its commit has left the same command nothing to do. */
    if (was_committed && !changes->count)
        return 0;
    if (options->expected_digest)
        HUTCH_TRY(check_digest(review, changes, err));
    if (!(options->flags & HUTCH_APPLY_GIT))
        HUTCH_TRY(hutch__refuse_git(changes, err));
    HUTCH_TRY(hutch__refuse_reserved_names(changes, err));
    return hutch__refuse_conflicts(changes, err);
}

/* The changes are on the host for good, so a failure here must not make the apply look failed. What
 * stays in the layer equals the host's, and the next call tries again. */
static void end_review(const struct hutch__review *review, struct hutch__volume *volume,
                       const struct hutch__changes *changes)
{
    /* The directories on the way to a wanted path keep their stamps, unless they were made here. */
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (change->volume == volume && hutch__volume_want_stamp(volume, change->path, NULL) < 0)
            return;
    }
    bool are_many = changes->count > MANY_CHANGES;
    if (hutch__drop_wanted(review, volume, are_many ? HUTCH_DROP_APPLIED_MANY : HUTCH_DROP_APPLIED,
                           NULL) == 0)
        hutch__pending_remove(volume);
}

static int apply_in_turn(const struct hutch__review *review, struct hutch__changes *changes,
                         hutch_error **err)
{
    HUTCH_AUTO_PROJECT_LOCK(lock);
    bool was_committed = false;
    HUTCH_TRY(lock_and_recover(review, &lock, &was_committed, err));
    HUTCH_TRY(choose_changes(review, was_committed, changes, err));
    for (size_t i = 0; i < review->count; i++)
        hutch__pending_save(&review->volumes[i], changes);
    HUTCH_TRY(hutch__transaction_run(changes, review->warning, err));
    for (size_t i = 0; i < review->count; i++)
        end_review(review, &review->volumes[i], changes);
    return 0;
}

int hutch__review_apply(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_CHANGES(changes);
    if (review->options->flags & HUTCH_REVIEW_CHECK_ONLY) {
        HUTCH_TRY(hutch__review_recover(review, err));
        return choose_changes(review, false, &changes, err);
    }
    HUTCH_TRY(apply_in_turn(review, &changes, err));
    /* Without the pairs, a rename is still reported truly, as a deletion and an addition. */
    hutch__changes_pair(&changes, NULL);
    return hutch__report(review, &changes, false, err);
}
