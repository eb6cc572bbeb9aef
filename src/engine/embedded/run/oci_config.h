/* Renders a launch plan as the config.json of an OCI runtime. The result holds no variable's value,
 * and no system call filter, which the guest installs itself. */
#pragma once

#include "engine/embedded/run/plan.h"

/* NULL without memory. */
json_t *hutch__oci_config_render(const struct hutch__launch_plan *plan);
