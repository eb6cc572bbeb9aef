/* The OCI runtime spec of a container. It is written anew at each start, since it depends on the
 * caller's cgroup and on this version's guest. It holds no environment value. */
#pragma once

#include "engine/embedded/run/cgroup.h"
#include "engine/engine.h"

/* Refuses, before anything is created, options that no spec could honour here. */
int hutch__oci_spec_check(const struct hutch__call *call, hutch_error **err);
/* What commands may hold. */
uint64_t hutch__oci_spec_capabilities(const json_t *config);
int hutch__oci_spec_write(const struct hutch__call *call, const struct hutch__container *container,
                          const struct hutch__cgroup *cgroup, hutch_error **err);
