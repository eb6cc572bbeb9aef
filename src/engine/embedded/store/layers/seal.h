/* Saving a stopped container without copying its files.
 *
 * Its upper directory becomes a layer, which the container goes on using below a new, empty upper
 * directory. So it shows the same files as before, and a checkpoint can share them. */
#pragma once

#include "engine/engine.h"

/* Seals the upper directory, updates the container's document, and sets *is_sealed. It does none of
 * that if the container has no room for another layer. The caller holds the container's lock, but
 * not the checkpoints'. After a failure or a crash the container has all its files. */
int hutch__seal(const struct hutch__call *call, const struct hutch__container *container,
                bool *is_sealed, hutch_error **err);
