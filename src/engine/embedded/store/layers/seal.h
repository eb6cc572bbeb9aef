/* Saving a stopped container without copying its files.
 *
 * Its upper directory becomes a layer, which the container goes on using below a new, empty upper
 * directory. So it shows the same files as before, and a checkpoint can share them. */
#pragma once

#include "engine/engine.h"

bool hutch__seal_is_possible(const struct hutch__container *container);
/* Seals the upper directory, and updates the container's document. The caller holds the container's
 * lock, but not the checkpoints'. After a failure or a crash the container has all its files. */
int hutch__seal(const struct hutch__call *call, const struct hutch__container *container,
                hutch_error **err);
