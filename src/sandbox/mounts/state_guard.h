/* Deciding whether a sandbox's mounts leave hutch's own state out of its reach. state/cover.h says
 * how the state is hidden in a volume that holds it, and this module refuses the cases in which
 * that would not be enough.
 *
 * `location` is the state directory's path before its links are resolved. */
#pragma once

#include "engine/engine.h"

/* Refuses the volume `source` if its real path is the state directory or a part of it, unless
 * it lies below hutch_volumes_directory(). */
int hutch__state_guard_refuse_part(const char *source, const char *real_path, const char *home,
                                   hutch_error **err);
/* Checks the mounts of a new container. `sources` comes from hutch__volumes_resolve(). If the
 * engine has to be told of a cover, *cover is the object for the manifest, and otherwise it stays
 * NULL. */
int hutch__state_guard_plan(const struct hutch__call *call, const char *location,
                            const json_t *sources, json_t **cover, hutch_error **err);
/* Before a restart, checks that the container's mounts still hide the state. */
int hutch__state_guard_recheck(const struct hutch__call *call, const char *location,
                               const json_t *manifest, hutch_error **err);
