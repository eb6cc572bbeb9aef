/* Giving the sandbox the host's later edits before a start. */
#include "review/clone/refresh.h"

#include "review/record.h"
#include "review/recovery.h"
#include "review/review.h"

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
