/* How a container's user comes to own its volumes.
 *
 * The host's root mounts each volume with an idmapping that exchanges its owner with that user. A
 * normal user cannot make such mounts. Their container's user namespace puts them at that user
 * instead of at root, and so needs layers in which the two are exchanged (swapped_layers.h).
 *
 * Both are decided once, and stored as "owners" in container.json. Otherwise a restart would turn
 * the owners of files around, whenever a command had given a volume to another user. */
#pragma once

#include "engine/embedded/identity.h"
#include "engine/engine.h"

/* Decides for a new container, whose layers are in `directory`, and adds that to its document. */
int hutch__owners_decide(const struct hutch__call *call, struct hutch__container *container,
                         const struct hutch__identity *identity, const char *directory,
                         hutch_error **err);

/* The ids that a normal user has in the container. They are 0:0 unless it is swapped. */
struct hutch__ids hutch__owners_caller(const struct hutch__container *container);
/* Whether it was swapped when the caller had no subordinate ids. All of its files then belong to
 * its user, so it keeps one id even if the caller gains more. */
bool hutch__owners_caller_is_only_user(const struct hutch__container *container);
/* Returns false if the volume with that real path is to show its owners as they are. */
bool hutch__owners_of_volume(const struct hutch__container *container, const char *real_source,
                             struct hutch__ids *owner, struct hutch__ids *user);
