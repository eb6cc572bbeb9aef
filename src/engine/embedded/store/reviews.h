/* Where a container keeps its review volumes, and how they are mounted. */
#pragma once

#include "engine/embedded/identity.h"
#include "engine/review_ops.h"

/* Relative to the container's directory. */
struct hutch__path hutch__reviews_directory(const char *target);
/* For a new container, which is still being built in `directory`. */
int hutch__reviews_begin(const struct hutch__call *call, const struct hutch__container *container,
                         const char *directory, hutch_error **err);
/* Gets the layers ready for a mount. It comes before each start. */
int hutch__reviews_prepare(const struct hutch__call *call, const struct hutch__container *container,
                           hutch_error **err);
/* The options that mount the volume at `target`, with paths that are relative to the container's
 * directory. The caller frees them. NULL without memory. */
char *hutch__reviews_overlay_options(const struct hutch__identity *identity, const char *target);
int hutch__reviews_act(const struct hutch__call *call, const struct hutch__container *container,
                       const struct hutch__review_job *job, hutch_error **err);

extern const struct hutch__review_ops hutch__embedded_review;
