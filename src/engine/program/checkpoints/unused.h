/* Deleting the snapshots that nothing needs any more, and what interrupted saves left. */
#pragma once

#include "engine/checkpoint_store.h"

/* Gives an object whose keys are the names of the snapshots and drafts that the engine has. */
int hutch__list_snapshots(const struct hutch__call *call, json_t **out, hutch_error **err);

/* This is the store's `release_unused`. It reports each deletion to `visit`, which may be NULL. */
int hutch__release_unused_snapshots(const struct hutch__call *call,
                                    const struct hutch__checkpoint_list *checkpoints,
                                    hutch_pruned_fn visit, hutch_error **err);
/* The same for a caller that does not hold the checkpoints' lock. */
int hutch__prune_snapshots(const struct hutch__call *call, hutch_pruned_fn visit,
                           hutch_error **err);
/* Whether a checkpoint has the snapshot of that name, or may have it. */
bool hutch__snapshot_has_checkpoint(const struct hutch__call *call, const char *name);
