/* Making and deleting the directory that holds a container's clones and its history. The caller
 * holds the container's lock. */
#pragma once

#include "engine/review_ops.h"

/* Makes a clone for each volume, none of which may have one, and leaves the review open. */
int hutch__clones_make(const struct hutch__call *call, struct hutch__review *review,
                       hutch_error **err);
/* Succeeds if there is nothing to delete. It cannot be cancelled. */
int hutch__clones_delete(const struct hutch__call *call, const char *container_name,
                         hutch_error **err);
/* The same for the review in `directory`, whose last name is that of its container. */
int hutch__clones_delete_at(const struct hutch__call *call, const char *directory,
                            hutch_error **err);
