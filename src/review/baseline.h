/* What the host had at each path when its review began. A timestamp would not do, since it shows
 * neither a deleted file nor a moved directory. */
#pragma once

#include "review/volume.h"

/* All zero for what is missing. */
struct hutch__stamp {
    unsigned long long mode, inode, size, links, modified_ns, changed_ns;
};

struct hutch__stamp hutch__stamp_of(const struct stat *status);
bool hutch__stamps_agree(const struct hutch__stamp *one, const struct hutch__stamp *other);

/* Begins the review of the volume's wanted paths anew. */
int hutch__baseline_renew(const struct hutch__volume *volume, hutch_error **err);
/* A later record of a path wins over an earlier one. */
int hutch__baseline_each(const struct hutch__volume *volume,
                         void (*visit)(void *context, const char *path,
                                       const struct hutch__stamp *stamp),
                         void *context, hutch_error **err);
