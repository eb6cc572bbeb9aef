/* The mounts of a runtime spec.
 *
 * The runtime is never given a volume's host path, which another sandbox could turn into a link
 * after it was checked. The shim mounts each volume from a descriptor on a staging point in the
 * container's directory, in a mount namespace of its own, and the spec names that point. */
#pragma once

#include "base/words.h"
#include "config/old_mount.h"
#include "engine/engine.h"

/* The entries of `tmpfs` and `mounts` as one list. */
size_t hutch__mounts_count(const json_t *config);
struct hutch__old_mount hutch__mounts_at(const json_t *config, size_t index);

int hutch__mounts_check(const struct hutch__call *call, hutch_error **err);
/* Also makes the staging points. */
int hutch__mounts_list(const struct hutch__call *call, const struct hutch__container *container,
                       bool has_cgroup, json_t **out, hutch_error **err);
/* Appends the shim's steps that mount the volumes. They must follow the root's overlay. */
int hutch__mounts_add_steps(const struct hutch__container *container, struct hutch__words *steps,
                            hutch_error **err);
