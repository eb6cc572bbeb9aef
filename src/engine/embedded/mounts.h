/* The mounts of a runtime spec. */
#pragma once

#include "engine/engine.h"
#include "wire/attach.h"

int hutch__mounts_check(const struct hutch__call *call, hutch_error **err);
int hutch__mounts_list(const struct hutch__call *call, const struct hutch__container *container,
                       bool has_cgroup, json_t **out, hutch_error **err);
