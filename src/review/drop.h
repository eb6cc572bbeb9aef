/* Ending the review of the selected paths, after an apply or for a discard. The paths are taken out
 * of the source, so that the sandbox sees the project's files again, and then their baseline is
 * renewed. The sandbox must be stopped. */
#pragma once

#include "review/volume.h"

enum hutch__drop_reason {
    /* A discard also brings back the deleted directories on the way to its paths. */
    HUTCH_DROP_DISCARDED,
    HUTCH_DROP_APPLIED,
    /* Like HUTCH_DROP_APPLIED, but the call does not wait until the dropped files are deleted. With
     * thousands of files, that takes longer than applying them. */
    HUTCH_DROP_APPLIED_MANY,
};

/* Fails if a selected path cannot be dropped without one of its parents. It changes nothing. */
int hutch__drop_check(const struct hutch__volume *volume, hutch_error **err);
/* Drops the volume's selected paths. Dropping the whole volume works even on a full disk. */
int hutch__drop_selection(const struct hutch__review *review, const struct hutch__volume *volume,
                          enum hutch__drop_reason reason, hutch_error **err);
