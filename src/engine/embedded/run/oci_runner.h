/* The runner that carries out a launch plan with an OCI runtime. It deals with what is particular
 * to runc and crun: their command lines, their files, and what they leave when they are killed.
 *
 * Before a runtime runs, launch.json in the container's directory records which one it is and where
 * its cgroups go. So any later process can end what that runtime started, whatever its options. */
#pragma once

#include "engine/embedded/run/plan.h"

/* The paths are in the order in which to try them. */
struct hutch__oci_runtimes {
    struct hutch__path paths[2];
    size_t count;
};

/* Gives at least one runtime, or fails. */
int hutch__oci_runtimes_find(const struct hutch__call *call, struct hutch__oci_runtimes *out,
                             hutch_error **err);

/* Writes config.json and launch.json. `runtime` is a path from hutch__oci_runtimes_find(). */
int hutch__oci_runner_prepare(const struct hutch__launch_plan *plan, const char *runtime,
                              hutch_error **err);
/* Starts the guest of a prepared plan whose descriptors are open. */
int hutch__oci_runner_start(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                            const char *runtime, hutch_error **err);
/* Kills every process that the container's last start left running. The result only says whether
 * the runtime succeeded, so use hutch__liveness_check() to learn whether the guest has exited. */
int hutch__oci_runner_kill(const struct hutch__call *call, const struct hutch__container *container,
                           hutch_error **err);
/* Removes the runner's files from a container that has stopped. */
int hutch__oci_runner_clean(const struct hutch__call *call, const char *name, hutch_error **err);
