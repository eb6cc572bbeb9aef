/* Reaching a guest through an engine's `exec`, for engines whose init is not the guest. */
#pragma once

#include "base/subprocess.h"
#include "engine/engine.h"

/* An engine's `connect`. Streams a guest in where the container has none mounted. */
int hutch__attach(const struct hutch__call *call, const struct hutch__container *container,
                  unsigned flags, struct hutch__transport *out, hutch_error **err);

/* Runs a program inside to its end. `process` supplies the name, the input and the outputs. */
int hutch__run_inside(const struct hutch__call *call, const struct hutch__container *container,
                      const char *user, struct hutch__subprocess process, hutch_error **err);
/* What each of a container's mounted guests is called. */
struct hutch__path hutch__guest_file_name(size_t index);
