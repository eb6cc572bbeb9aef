/* Most of a scan's time goes into a stat() of each file that has not changed. A preload makes those
 * calls beforehand, on several threads. */
#pragma once

#include "review/volume.h"

/* The reviewed files of the base, in walk order. */
struct hutch__preload {
    struct hutch__preloaded {
        size_t offset; /* of its record */
        bool is_unchanged;
    } * items;
    size_t count;
    size_t capacity;
};

int hutch__preload_clone(const struct hutch__volume *volume, struct hutch__preload *out,
                         hutch_error **err);
void hutch__preload_clear(struct hutch__preload *preload);
#define HUTCH_AUTO_PRELOAD(name)                                                                   \
    HUTCH_CLEANUP(hutch__preload_clear) struct hutch__preload name = { 0 }
