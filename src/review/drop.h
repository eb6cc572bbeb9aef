/* Ending the review of some paths, after an apply or for a discard. The sandbox must be stopped. */
#pragma once

#include "review/review.h"

enum hutch__drop_reason {
    HUTCH_DROP_DISCARDED,
    HUTCH_DROP_APPLIED,
    /* Deleting thousands of files takes longer than applying them, so nobody waits for that. */
    HUTCH_DROP_APPLIED_MANY,
};

/* Refuses a wanted path that cannot be dropped by itself. It changes nothing. */
int hutch__drop_check(const struct hutch__volume *volume, hutch_error **err);
/* Takes the wanted paths out of the layer, so that the host's show again, and then renews their
 * baseline. A discard also brings back the deleted directories on the way to them. Dropping all of
 * a volume needs no free space. */
int hutch__drop_wanted(const struct hutch__review *review, struct hutch__volume *volume,
                       enum hutch__drop_reason reason, hutch_error **err);
