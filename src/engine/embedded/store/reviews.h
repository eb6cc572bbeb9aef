/* Where a container keeps its review volumes, and how they are mounted. */
#pragma once

#include "base/words.h"
#include "engine/review_ops.h"

/* Relative to the container's directory. */
struct hutch__path hutch__reviews_directory(const char *target);
/* For a new container, which is still being built in `directory`. */
int hutch__reviews_begin(const struct hutch__call *call, const struct hutch__container *container,
                         const char *directory, hutch_error **err);
/* Before each start. Adds the shim's steps that mount each at `merged` in its directory. */
int hutch__reviews_prepare(const struct hutch__call *call, const struct hutch__container *container,
                           struct hutch__words *steps, hutch_error **err);
int hutch__reviews_act(const struct hutch__call *call, const struct hutch__container *container,
                       const struct hutch__review_job *job, hutch_error **err);

extern const struct hutch__review_ops hutch__embedded_review;
