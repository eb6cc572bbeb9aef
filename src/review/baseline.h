/* What the host had at each path when its review began. A timestamp would not do, since it shows
 * neither a deleted file nor a moved directory. Records are in the order of a walk, so that one is
 * found without reading the rest. */
#pragma once

#include "review/stamp.h"
#include "review/volume.h"

struct hutch__baseline {
    char *records;
    size_t size;
};

int hutch__baseline_open(struct hutch__baseline *baseline, const struct hutch__volume *volume,
                         hutch_error **err);
void hutch__baseline_clear(struct hutch__baseline *baseline);
struct hutch__stamp hutch__baseline_find(const struct hutch__baseline *baseline, const char *path);
/* Begins the review of the volume's wanted paths anew. */
int hutch__baseline_renew(const struct hutch__volume *volume, hutch_error **err);
/* Only for a volume without a layer, which has no changes to judge. */
void hutch__baseline_remove(const struct hutch__volume *volume);
/* Whether the volume has neither a layer nor a baseline, so that a start has to record one. */
bool hutch__baseline_is_due(const struct hutch__volume *volume);
