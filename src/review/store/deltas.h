/* A delta says that one path went from one version to another, in a volume's view, its base or its
 * project. A step of the history is a list of deltas, and so is an update of the bases and views.
 */
#pragma once

#include "review/volume.h"

enum hutch__delta_place {
    HUTCH_DELTA_VIEW = 'v',
    HUTCH_DELTA_BASE = 'b',
    HUTCH_DELTA_PROJECT = 'p',
};

struct hutch__delta {
    enum hutch__delta_place place;
    struct hutch__volume *volume;
    char *path;
    struct hutch__side before;
    struct hutch__side after;
    uint64_t stamps[2]; /* as in struct hutch__entry, for `after`; a step does not keep them */
    bool is_unrecorded; /* it is no part of a step, and so cannot be undone */
};

struct hutch__deltas {
    struct hutch__delta *items;
    size_t count;
    size_t capacity;
};

/* Appends `delta` with a copy of `path`. */
int hutch__deltas_add(struct hutch__deltas *deltas, struct hutch__delta delta, const char *path,
                      hutch_error **err);
/* Appends a delta from what the volume's base has now to `entry`. */
int hutch__deltas_add_base(struct hutch__deltas *deltas, struct hutch__volume *volume,
                           const struct hutch__entry *entry, hutch_error **err);
void hutch__deltas_clear(struct hutch__deltas *deltas);
#define HUTCH_AUTO_DELTAS(name) HUTCH_CLEANUP(hutch__deltas_clear) struct hutch__deltas name = { 0 }

/* Writes the bases and the views as the deltas change them. A path whose base changes keeps the
 * version that it has in the view, unless a delta changes that too. */
int hutch__deltas_commit(struct hutch__review *review, const struct hutch__deltas *deltas,
                         hutch_error **err);
