/* A number that stands for one version of a file, a link or a whole tree, under any name. It comes
 * from stamps, so it costs no reading, and a rename leaves it as it is. Nothing has the number 0.
 */
#pragma once

#include <stdint.h>

#include "review/stamp.h"

/* A tree's fingerprint is the sum over its entries. `path` is "" for the top, and else "/a/b". */
uint64_t hutch__fingerprint_entry(const char *path, const struct hutch__stamp *stamp);
/* False sets errno. */
bool hutch__fingerprint(int directory, const char *name, uint64_t *out);
