/* Option structs that begin with their own size, so that they can grow. */
#pragma once

#include "base/error.h"

/* Copies the caller's struct `theirs` into `ours`, and zeroes the fields that an older caller
 * lacks. If a newer caller has set a field that this version lacks, the call fails, because that
 * field may be a restriction that must not be ignored. */
int hutch__sized_copy(void *ours, size_t our_size, const void *theirs, hutch_error **err);
/* Fails if `flags` has a bit that is not in `known`. */
int hutch__flags_check(uint64_t flags, uint64_t known, hutch_error **err);
