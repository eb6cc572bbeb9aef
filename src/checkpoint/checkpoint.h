/* Checkpoints, for every engine that can capture a container's files (engine/checkpoint_store.h).
 *
 * A checkpoint is a name for a snapshot, together with the image and the restrictions
 * (config/restrictions.h) of the sandbox that was saved. A snapshot is kept while a checkpoint or a
 * container uses it, so removing or replacing a checkpoint disturbs no sandbox.
 *
 * A new sandbox starts from `checkpointName` if that exists, and otherwise from
 * `seedCheckpointName`, which must then exist. */
#pragma once

#include "engine/engine.h"

/* Fails, and names the engine, unless the engine has checkpoints. */
int hutch__checkpoint_require_support(const struct hutch__engine *engine, hutch_error **err);

/* Saving, listing, removing and reading restrictions all need an engine that has checkpoints. */

/* Saves the container's files as the checkpoint `name`, which replaces any other of that name. The
 * caller holds the container's lock. */
int hutch__checkpoint_save(const struct hutch__call *call, struct hutch__container *container,
                           const char *name, const hutch_checkpoint_options *options,
                           hutch_error **err);
int hutch__checkpoint_list(const struct hutch__call *call, hutch_checkpoint_fn visit,
                           void *user_data, hutch_error **err);
int hutch__checkpoint_remove(const struct hutch__call *call, const char *name, hutch_error **err);
/* The restrictions and the image of the checkpoint that a new container with the call's spec would
 * start from now. Both stay NULL if there is none. */
int hutch__checkpoint_inheritance(const struct hutch__call *call, json_t **restrictions,
                                  char **image, hutch_error **err);

/* The functions below work on any engine. */

/* If a new container would start from a checkpoint that has review changes, this makes it one of
 * their users, and names them in its manifest; see review_changes.h. */
int hutch__checkpoint_use_review_changes(const struct hutch__call *call, const char *container_name,
                                         json_t **manifest, hutch_error **err);
/* Creates a container, from the checkpoint that the call's spec names if there is one. */
int hutch__checkpoint_create_container(const struct hutch__call *call,
                                       const struct hutch__create_request *request,
                                       struct hutch__container *out, hutch_error **err);
/* Has the engine fetch the spec's image, unless a checkpoint would supply the image. */
int hutch__checkpoint_prefetch_image(const struct hutch__call *call, hutch_error **err);
