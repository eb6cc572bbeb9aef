/* Option structs that begin with their own size, so that they can grow. */
#pragma once

#include "base/error.h"

/* Copies what both sides know into `ours`, and zeroes the rest. If a newer caller has set a field
 * that this version lacks, that is refused, because the field may be a restriction. */
int hutch__sized_copy(void *ours, size_t our_size, const void *theirs, hutch_error **err);
int hutch__flags_check(uint64_t flags, uint64_t known, hutch_error **err);
