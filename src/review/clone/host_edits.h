/* Choosing which of the host's edits a refresh takes; see refresh.h. */
#pragma once

#include "base/process/words.h"
#include "review/scan/scan.h"

struct hutch__host_edits {
    struct hutch__volume *volume;
    bool follows_discard; /* the paths of the volume's selection have just been discarded */

    struct hutch__findings reviewed;
    struct hutch__changes unreviewed; /* in the trees that are taken whole */
    /* The directories of the repositories whose HEAD the host has moved, and that follow it. */
    struct hutch__words moved;
    bool keeps_private_repository;
};

/* `conflicting` names repositories that are to stay as they are, because an edit in them conflicts.
 */
int hutch__host_edits_list(struct hutch__host_edits *edits, const struct hutch__words *conflicting,
                           hutch_error **err);
/* Once the edits are planned, this adds each moved repository in which one conflicts to `out`. */
int hutch__host_edits_find_conflicts(const struct hutch__host_edits *edits,
                                     struct hutch__words *out, hutch_error **err);
/* Gives whether the host has moved the HEAD of the volume's top repository since the base. */
int hutch__host_has_moved_head(struct hutch__volume *volume, bool *out, hutch_error **err);
/* Keeps `volume` and `follows_discard`. */
void hutch__host_edits_clear(struct hutch__host_edits *edits);
