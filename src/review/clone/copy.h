/* Making a volume's clone and its first base. */
#pragma once

#include "review/volume.h"

/* Copies the project into the volume's directory, which must not exist, and opens the volume. The
 * caller holds the review's lock, and keeps applies away from the project. After a failure the
 * caller deletes the directory. */
int hutch__clone_make(struct hutch__volume *volume, hutch_error **err);
/* Notes that the base's version of each path is not known. The sandbox's version then counts as a
 * change, and conflicts with the host's unless they are equal. Record any step first, since
 * that would take a path at which the clone had the host's version for a known one. */
int hutch__base_mark_lost(struct hutch__volume *volume, const char *const *paths, size_t count,
                          hutch_error **err);
