/* The default runner, in which the shim carries out the whole launch plan. This turns the plan into
 * the shim's steps, and adds what an OCI runtime would by itself: the usual devices, and a view of
 * the container's cgroup. If memory runs out, `steps` records that. */
#pragma once

#include "engine/embedded/run/plan.h"

/* Adds the last steps, which start the guest with the shim's first `guest_fd_count` descriptors. */
void hutch__native_runner_write_container(const struct hutch__launch_plan *plan,
                                          size_t guest_fd_count, struct hutch__words *steps);
/* Kills the guest that this runner started in the container `name`, if there is one, and waits
 * until all of the container's processes have gone. */
int hutch__native_runner_kill(const struct hutch__call *call, const char *name, hutch_error **err);
