/* Carrying out a launch plan, and ending what that started. The shim first prepares the user and
 * network namespaces and the stage. Then either it starts the guest itself (native_runner.h), or
 * an OCI runtime does (oci_runner.h).
 *
 * Before anything runs, launch.json in the container's directory records the runtime, if any, and
 * where the cgroups go. So any later process can end the container, whatever its own options. */
#pragma once

#include "engine/embedded/run/plan.h"

/* Fails if the runner that `call->spec` chooses is not installed. */
int hutch__runner_check(const struct hutch__call *call, hutch_error **err);
/* Writes the runner's files. */
int hutch__runner_prepare(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                          hutch_error **err);
/* Starts the guest of a prepared plan whose descriptors are open. */
int hutch__runner_start(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                        hutch_error **err);
/* Kills every process that the container's last start left running. The result only says whether
 * the runner succeeded, so use hutch__liveness_check() to learn whether the guest has exited. */
int hutch__runner_kill(const struct hutch__call *call, const struct hutch__container *container,
                       hutch_error **err);
/* Removes the runner's files from a container that has stopped. */
int hutch__runner_clean(const struct hutch__call *call, const char *name, hutch_error **err);
