/* Listing how a sandbox's own files differ from those of its base. */
#pragma once

#include "review/root/root.h"
#include "review/scan/scan.h"

/* Lists the changes at the paths of the review's options. `volume` is empty but for its `review`,
 * and comes to describe the directory that the paths of the changes start at; see paths.h. The
 * changes carry their texts, so `root` is not needed afterwards. */
int hutch__root_scan(const struct hutch__root *root, struct hutch__volume *volume,
                     struct hutch__findings *out, hutch_error **err);
