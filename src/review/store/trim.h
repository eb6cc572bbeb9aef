/* Keeping the history within its bound. */
#pragma once

#include "review/volume.h"

/* If the history is over its bound, drops the oldest steps and the versions that only they needed.
 * No list of changes may be in use, since it could refer to those versions. */
void hutch__history_trim(const struct hutch__review *review);
