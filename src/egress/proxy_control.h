/* A sandbox with `allowHosts` has no network, and reaches those hosts through hutch-proxy, which
 * runs on the host. This is how the library starts that program. */
#pragma once

#include "engine/engine.h"

/* Starts the container's proxy unless it is running. `booted` says that the container has just
 * started, in which case this first waits for the previous boot's proxy to exit. */
int hutch__egress_ensure_proxy(const struct hutch__call *call,
                               const struct hutch__container *container, bool booted,
                               hutch_error **err);
/* The file in which the proxy logs what it refused. */
struct hutch__path hutch__egress_log(const struct hutch__call *call, const char *container_name);
void hutch__egress_remove_files(const struct hutch__call *call, const char *container_name);
