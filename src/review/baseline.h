/* What the host had at each path when its review began. A timestamp would not do, since it shows
 * neither a deleted file nor a moved directory. Records are in the order of a walk, so that one is
 * found without reading the rest. */
#pragma once

#include "review/volume.h"

/* All zero for what is missing. */
struct hutch__stamp {
    unsigned long long mode, inode, size, links, modified_ns, changed_ns;
};

struct hutch__stamp hutch__stamp_of(const struct stat *status);
bool hutch__stamps_agree(const struct hutch__stamp *one, const struct hutch__stamp *other);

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
