/* Starting and stopping a container. A start makes a launch plan (plan.h), prepares the files and
 * descriptors that the plan names, and hands the plan to the runner (runner.h). */
#pragma once

#include "engine/engine.h"

/* Fails if this machine could not start a new container with `call->spec` now. */
int hutch__launch_check_creation(const struct hutch__call *call, hutch_error **err);

/* These implement the engine's `start` and `stop`. */
int hutch__launch_start(const struct hutch__call *call, const struct hutch__container *container,
                        bool owned, struct hutch__transport *out, hutch_error **err);
int hutch__launch_stop(const struct hutch__call *call, const struct hutch__container *container,
                       uint64_t grace_ms, hutch_error **err);
