/* Ending the review of some paths, after an apply or for a discard. The sandbox must be stopped. */
#pragma once

#include "review/review.h"

/* Refuses a wanted path that cannot be dropped by itself. It changes nothing. */
int hutch__drop_check(const struct hutch__volume *volume, hutch_error **err);
/* Takes the wanted paths out of the layer, so that the host's show again, and then renews their
 * baseline. A discard also brings back the deleted directories on the way to them. Dropping all of
 * a volume needs no free space. */
int hutch__drop_wanted(const struct hutch__review *review, struct hutch__volume *volume,
                       bool is_discard, hutch_error **err);
