/* The stored containers. Each is a directory that is created and removed atomically, by a rename.
 * Its container.json is the document of struct hutch__container, in which only the list of sealed
 * layers ever changes. collection.h removes them.
 *
 * These functions are the engine operations of the same names in engine/engine.h, except that
 * hutch__containers_measure() is `disk_usage`. */
#pragma once

#include "engine/embedded/store/layers/stack.h"

/* Fails with HUTCH_ESTATE if the container exists but its container.json is damaged or missing. */
int hutch__containers_find(const struct hutch__call *call, const char *name,
                           struct hutch__container *out, hutch_error **err);
/* A damaged container is visited too, with a name and no document. */
int hutch__containers_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                           hutch_error **err);
int hutch__containers_create(const struct hutch__call *call,
                             const struct hutch__create_request *request,
                             struct hutch__container *out, hutch_error **err);
int hutch__containers_make_permanent(const struct hutch__call *call,
                                     const struct hutch__container *container, hutch_error **err);
uint64_t hutch__containers_measure(const struct hutch__call *call, const char *name);

/* The two functions below are not engine operations. */

/* Replaces the container.json in `directory`, so that a power cut
 * leaves the old one or the new one. */
int hutch__containers_write_document(const char *directory, const json_t *document,
                                     hutch_error **err);
/* Changes the container's list of sealed layers, on the disk and then in its `document`. */
int hutch__containers_set_sealed(const struct hutch__call *call,
                                 const struct hutch__container *container,
                                 const struct hutch__stack *sealed, hutch_error **err);
