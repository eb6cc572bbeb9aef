/* Writing to a clone, which the sandbox may be using.
 *
 * Each file is replaced in one step, and only if the sandbox has not written it since it was looked
 * at. Otherwise the sandbox's version stays, and the write is marked as skipped. */
#pragma once

#include "review/merge/writes.h"
#include "review/store/deltas.h"

/* The writes have been through hutch__writes_complete(). If this fails, those that were not done
 * are marked as skipped too. The origin of a skipped write is marked as left. Either way, it
 * appends a delta of the view for each write that was done. */
int hutch__checkout(struct hutch__writes *writes, struct hutch__deltas *deltas, hutch_error **err);
