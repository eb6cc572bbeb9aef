/* Deleting the layers that no checkpoint and no container uses. collection.h gives the rules. */
#pragma once

#include "engine/checkpoint_store.h"

/* This implements `release_unused` of struct hutch__checkpoint_store. */
int hutch__layers_release_unused(const struct hutch__call *call,
                                 const struct hutch__checkpoint_list *checkpoints,
                                 hutch_error **err);
/* Takes the checkpoints' lock, and does the same. `visit` may be NULL. */
int hutch__layers_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err);
/* Call this when a container has stopped using the layers that `document` lists. A failure only
 * costs disk space, and `prune` reports it. */
void hutch__layers_release(const struct hutch__call *call, const json_t *document);
