/* How the native runner makes a container's cgroup, and shows it in the container. If memory runs
 * out, `steps` records that. */
#pragma once

#include "engine/embedded/run/plan.h"

/* Adds the steps that put the shim in the plan's cgroup. */
void hutch__cgroup_write_steps(const struct hutch__call *call,
                               const struct hutch__launch_plan *plan, struct hutch__words *steps);
/* Whether the container gets a cgroup of its own in this hierarchy of cgroup v1. */
bool hutch__cgroup_is_used(const struct hutch__cgroup_directory *directory);
