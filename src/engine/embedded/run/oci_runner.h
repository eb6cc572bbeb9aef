/* The runner that carries out a launch plan with the OCI runtime of the option `runtime`. It deals
 * with what is particular to runc and crun: their command lines, their files, and what they leave
 * when they are killed. `launch` is the content of launch.json (see runner.h). */
#pragma once

#include "engine/embedded/run/plan.h"
#include "engine/embedded/shim.h"

int hutch__oci_runtime_find(const struct hutch__call *call, struct hutch__path *out,
                            hutch_error **err);

/* Writes config.json, and adds the runtime to `launch`. */
int hutch__oci_runner_prepare(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                              json_t *launch, hutch_error **err);
/* Runs the runtime as the program of `job`, whose first descriptors are the guest's. */
int hutch__oci_runner_start(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                            struct hutch__shim_job job, size_t guest_fd_count, hutch_error **err);
/* Has the runtime delete the container. A runtime that was killed may have left a child that waits
 * for a FIFO to be opened. The caller keeps *fifo open until that child has exited. */
int hutch__oci_runner_kill(const struct hutch__call *call, const struct hutch__container *container,
                           const json_t *launch, int *fifo, hutch_error **err);
/* Removes the runtime's state from a container that has stopped. */
int hutch__oci_runner_clean(const struct hutch__call *call, const char *name, hutch_error **err);
