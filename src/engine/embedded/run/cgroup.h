/* Where a container's cgroup goes, and what it can limit. Root's lies below the caller's own, or
 * goes to systemd where that runs on cgroup v2. A normal user's needs their own systemd. */
#pragma once

#include "engine/engine.h"

struct hutch__cgroup {
    struct hutch__path path; /* for the spec; empty for none */
    bool by_systemd;
    bool limits_memory;
    bool limits_swap;
    bool limits_cpu;
    bool limits_pids;
    const char *remedy; /* for a limit that it lacks */
};

struct hutch__cgroup hutch__cgroup_place(const char *container_id);
/* Refuses the limits that could not be enforced here. */
int hutch__cgroup_check(const struct hutch__call *call, const struct hutch__cgroup *cgroup,
                        const json_t *config, hutch_error **err);
/* Whether the options set a limit. */
bool hutch__cgroup_is_needed(const json_t *config);
/* The spec's `resources`, without devices. */
json_t *hutch__cgroup_resources(const struct hutch__cgroup *cgroup, const json_t *config);
/* Where a normal user's systemd listens. */
struct hutch__path hutch__cgroup_user_directory(void);
/* Whether both cgroup versions are mounted, which crun refuses. */
bool hutch__cgroup_is_hybrid(void);
/* Where a runtime that this process starts would make the container's cgroups. */
json_t *hutch__cgroup_directories(const char *container_id);
/* Empties and removes those that a killed runtime left. */
void hutch__cgroup_remove(const json_t *directories);
