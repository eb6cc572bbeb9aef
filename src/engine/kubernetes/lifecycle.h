/* Changing a sandbox in the cluster: the engine's operations of these names. */
#pragma once

#include "engine/engine.h"

int hutch__kube_create(const struct hutch__call *call,
                       const struct hutch__create_request *blueprint, struct hutch__container *out,
                       hutch_error **err);
int hutch__kube_start(const struct hutch__call *call, const struct hutch__container *container,
                      bool owned, struct hutch__transport *out, hutch_error **err);
int hutch__kube_stop(const struct hutch__call *call, const struct hutch__container *container,
                     uint64_t grace_ms, hutch_error **err);
int hutch__kube_make_permanent(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err);
int hutch__kube_remove(const struct hutch__call *call, const struct hutch__container *container,
                       hutch_error **err);
int hutch__kube_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err);
