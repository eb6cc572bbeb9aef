#include "review/recovery.h"

#include "review/transaction/journal.h"
#include "review/transaction/transaction.h"

static int take_lock(const struct hutch__review *review, struct hutch__project_lock *lock,
                     bool only_reads, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__project_lock_add(lock, review->volumes[i].project_path, only_reads, err));
    return hutch__project_lock_take(lock, &review->lock_wait, err);
}

static bool has_journal(const struct hutch__review *review)
{
    for (size_t i = 0; i < review->count; i++)
        if (hutch__journal_exists(review->volumes[i].project))
            return true;
    return false;
}

int hutch__lock_projects_to_write(const struct hutch__review *review,
                                  struct hutch__project_lock *lock, hutch_error **err)
{
    HUTCH_TRY(take_lock(review, lock, false, err));
    return hutch__transaction_recover(review->volumes, review->count, err);
}

int hutch__lock_projects_to_read(const struct hutch__review *review,
                                 struct hutch__project_lock *lock, hutch_error **err)
{
    HUTCH_TRY(take_lock(review, lock, true, err));
    if (!has_journal(review))
        return 0;
    hutch__project_lock_release(lock);
    return hutch__lock_projects_to_write(review, lock, err);
}

int hutch__review_recover(const struct hutch__review *review, hutch_error **err)
{
    HUTCH_AUTO_PROJECT_LOCK(lock);
    return has_journal(review) ? hutch__lock_projects_to_write(review, &lock, err) : 0;
}
