/* Which digest each image reference led to when it was last fetched. A name that is missing or
 * damaged only costs a fetch. */
#pragma once

#include "engine/engine.h"
#include "state/lock.h"

/* One spelling for each registry name: "alpine:latest" for "docker.io/library/alpine". */
struct hutch__path hutch__image_name_canonical(const char *reference);
/* An object of the strings reference, digest and stamp, or NULL. */
json_t *hutch__image_name_read(const struct hutch__call *call, const char *reference);
int hutch__image_name_lock(struct hutch__lock *lock, const struct hutch__call *call,
                           const char *reference, hutch_error **err);
/* Needs the name's lock. */
int hutch__image_name_write(const struct hutch__call *call, const char *reference,
                            const char *digest, const char *stamp, hutch_error **err);
void hutch__image_name_remove(const struct hutch__call *call, const char *reference);
/* An array of the references that lead to `digest`. */
int hutch__image_names_of(const struct hutch__call *call, const char *digest, json_t **out,
                          hutch_error **err);
/* Removes the names whose image has gone. */
void hutch__image_names_prune(const struct hutch__call *call);
