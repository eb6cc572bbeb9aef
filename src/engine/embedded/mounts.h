/* The mounts of a runtime spec. */
#pragma once

#include "config/mount.h"
#include "engine/engine.h"

/* The entries of `tmpfs` and `mounts` as one list. */
size_t hutch__mounts_count(const json_t *config);
struct hutch__mount hutch__mounts_at(const json_t *config, size_t index);

int hutch__mounts_check(const struct hutch__call *call, hutch_error **err);
int hutch__mounts_list(const struct hutch__call *call, const struct hutch__container *container,
                       bool has_cgroup, json_t **out, hutch_error **err);
