/* What can be done with the review volumes of a sandbox. volume.h describes the objects. Each of
 * these calls first recovers from any apply that was interrupted. */
#pragma once

#include "review/volume.h"

/* Records the baseline of each volume that has none. The sandbox must not start before this has
 * succeeded. */
int hutch__review_prepare_start(const struct hutch__review *review, hutch_error **err);
/* Fails with HUTCH_EUNAPPLIED if there is any change. */
int hutch__review_check_unchanged(const struct hutch__review *review, hutch_error **err);
/* Reports the selected changes, and writes their digest to `digest` unless that is NULL. */
int hutch__review_diff(const struct hutch__review *review, char *digest, hutch_error **err);

/* The sandbox must be stopped for an apply and for a discard. */
int hutch__review_apply(const struct hutch__review *review, hutch_error **err);
int hutch__review_discard(const struct hutch__review *review, hutch_error **err);
/* These checks fail if an apply or a discard would be refused now, but do not carry it out. The
 * sandbox may be running. */
int hutch__review_check_apply(const struct hutch__review *review, hutch_error **err);
int hutch__review_check_discard(const struct hutch__review *review, hutch_error **err);
