/* Creating a container that is like an existing one was when it was new. */
#pragma once

#include "engine/program/checkpoints/origin.h"

/* Creates a stopped container called `new_name`, for the sandbox whose container is
 * `container_name`. The engine's program inherits `lock`, as in step.h. */
int hutch__recreate(const struct hutch__call *call, const struct hutch__origin *origin,
                    const char *container_name, const char *new_name,
                    const struct hutch__lock *lock, hutch_error **err);
