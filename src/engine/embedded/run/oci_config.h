/* Renders a launch plan as the config.json of an OCI runtime. The result has neither the sandbox's
 * environment variables nor a seccomp filter, because the guest sets up both itself. */
#pragma once

#include "engine/embedded/run/plan.h"

/* Returns NULL if memory runs out. */
json_t *hutch__oci_config_render(const struct hutch__launch_plan *plan);
