/* A fork is a sandbox that starts from a checkpoint. It inherits the checkpoint's restrictions; see
 * config/restrictions.h. Its seed is the checkpoint that the option `seedCheckpointName` names.
 *
 * A checkpoint can be replaced or removed, so a container's manifest keeps the restrictions that it
 * was created with in "restrictions", and the name of its seed in "seed" ("" for none). The config
 * hash is computed after inheriting. A caller can therefore reconnect with the options that it
 * first gave, and also with the inherited ones spelt out. */
#pragma once

#include "sandbox/sandbox.h"

/* Updates the object's spec with the restrictions that it inherits: those stored with `container`,
 * or the checkpoint's if the container does not exist yet. If `restrictions` is not NULL, it
 * receives them. Call this only during a transition, or before the object is shared. */
int hutch__fork_inherit(hutch_sandbox *sandbox, const struct hutch__call *call,
                        const struct hutch__container *container, json_t **restrictions,
                        hutch_error **err);
/* Does the same for a new object, so that hutch_sandbox_instructions() is right before the first
 * start. It ignores errors, because the start will meet them again and report them. */
void hutch__fork_inherit_before_start(hutch_sandbox *sandbox);
/* A fork has its checkpoint's image, but the object's spec keeps the caller's `image`, because that
 * is in the config hash. This makes a copy of the spec with the image that the sandbox has or would
 * get. *out stays NULL if the object has inherited no image. Any thread may call this. */
int hutch__fork_spec_with_image(hutch_sandbox *sandbox, struct hutch__spec **out,
                                hutch_error **err);
/* Warns if the caller named a seed checkpoint, but the container already exists and was not created
 * with that seed. */
void hutch__fork_warn_of_unused_seed(const struct hutch__call *call,
                                     const struct hutch__container *container);
