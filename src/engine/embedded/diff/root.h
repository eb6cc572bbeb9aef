/* Reading a container's own files and those of its base straight from their layers, so that the
 * time depends only on what the container has changed. */
#pragma once

#include "engine/review_ops.h"

/* This is `read_root` of struct hutch__review_ops. */
int hutch__embedded_read_root(const struct hutch__call *call,
                              const struct hutch__container *container, hutch__root_fn read,
                              void *context, hutch_error **err);
