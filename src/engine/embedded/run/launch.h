/* Starting a container: everything that its guest inherits, and then the runtime. */
#pragma once

#include "engine/engine.h"

/* Fails if this machine could not start a container with these options now. */
int hutch__launch_check(const struct hutch__call *call, const json_t *config, hutch_error **err);
int hutch__launch_container(const struct hutch__call *call,
                            const struct hutch__container *container, bool owned,
                            struct hutch__transport *out, hutch_error **err);
