/* Where a container's cgroup goes: below the caller's own, or to systemd where that runs. A normal
 * user's container gets none. */
#pragma once

#include "base/json.h"
#include "base/path.h"

struct hutch__cgroup {
    struct hutch__path path; /* for the spec; empty for none */
    bool by_systemd;
};

struct hutch__cgroup hutch__cgroup_place(const char *container_id);
/* Whether both cgroup versions are mounted, which crun refuses. */
bool hutch__cgroup_is_hybrid(void);
/* Where a runtime that this process starts would make the container's cgroups. */
json_t *hutch__cgroup_directories(const char *container_id);
/* Empties and removes those that a killed runtime left. */
void hutch__cgroup_remove(const json_t *directories);
