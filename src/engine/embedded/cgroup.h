/* Where a container's cgroup goes: below the caller's own, or to systemd where that runs. A normal
 * user's container gets none. */
#pragma once

#include "base/path.h"

struct hutch__cgroup {
    struct hutch__path path; /* for the spec; empty for none */
    bool by_systemd;
};

struct hutch__cgroup hutch__cgroup_place(const char *container_id);
/* Whether both cgroup versions are mounted, which crun refuses. */
bool hutch__cgroup_is_hybrid(void);
/* Removes the empty cgroups that a runtime leaves when it is killed early. */
void hutch__cgroup_remove(const char *container_id);
