/* A container is a directory that appears and disappears whole. Its container.json, written once,
 * is the document of struct hutch__container. */
#pragma once

#include "engine/engine.h"

int hutch__containers_find(const struct hutch__call *call, const char *name,
                           struct hutch__container *out, hutch_error **err);
int hutch__containers_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                           hutch_error **err);
int hutch__containers_create(const struct hutch__call *call,
                             const struct hutch__create_request *blueprint,
                             struct hutch__container *out, hutch_error **err);
int hutch__containers_remove(const struct hutch__call *call,
                             const struct hutch__container *container, hutch_error **err);
int hutch__containers_make_permanent(const struct hutch__call *call,
                                     const struct hutch__container *container, hutch_error **err);
uint64_t hutch__containers_measure(const struct hutch__call *call, const char *name);
/* Clears what runtimes have left, and removes no container. */
int hutch__containers_prune(const struct hutch__call *call, hutch_pruned_fn visit,
                            hutch_error **err);
