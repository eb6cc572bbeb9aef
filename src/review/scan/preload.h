/* Most of a scan's time goes into a stat() of each file that has not changed. While the scan walks
 * from the first file on, other threads make those calls from the last file backwards. */
#pragma once

#include <stdatomic.h>

#include "review/volume.h"

/* The reviewed files of the base, in walk order. */
struct hutch__preload {
    struct hutch__preloaded {
        size_t offset; /* of its record */
        atomic_bool is_unchanged;
    } * items;
    size_t count;
    size_t capacity;
    atomic_size_t passed; /* how many of them the scan has left behind */
};

/* Calls `scan` while the clone's files are preloaded, and returns its result. */
int hutch__preload_during(const struct hutch__volume *volume,
                          int (*scan)(void *context, struct hutch__preload *preload,
                                      hutch_error **err),
                          void *context, hutch_error **err);
/* Whether the file of the base's record at `offset` is known to be unchanged. The scan must ask in
 * the order of the offsets. */
bool hutch__preload_has_unchanged(struct hutch__preload *preload, size_t offset);
