/* Where a container's cgroup goes, and what it can limit. Root's cgroup lies below the caller's
 * own, or is made by systemd where that runs on cgroup v2. A normal user's is made by their own
 * systemd, and without that they get none. */
#pragma once

#include "engine/embedded/identity.h"
#include "engine/engine.h"

struct hutch__cgroup {
    enum hutch__cgroup_manager manager;
    /* A path for cgroupfs, "SLICE:PREFIX:NAME" for systemd, and NULL without a manager. */
    char *location;
    bool limits_memory;
    bool limits_swap;
    bool limits_cpu;
    bool limits_pids;
    const char *remedy; /* what to tell a user who asks for a limit that it lacks */
};

/* Makes nothing, and only finds out where the cgroup would go. */
int hutch__cgroup_choose(const struct hutch__identity *identity, const char *container_id,
                         struct hutch__cgroup *out, hutch_error **err);
void hutch__cgroup_clear(struct hutch__cgroup *cgroup);
#define HUTCH_AUTO_CGROUP(name) HUTCH_CLEANUP(hutch__cgroup_clear) struct hutch__cgroup name = { 0 }

/* Refuses the limits that the cgroup could not enforce. */
int hutch__cgroup_check(const struct hutch__call *call, const struct hutch__cgroup *cgroup,
                        const struct hutch__limits *limits, hutch_error **err);
/* Whether both cgroup versions are mounted. */
bool hutch__cgroup_is_hybrid(void);

/* The directories that a child of this process would make for the container, one for each
 * hierarchy, as an array for launch.json. NULL without memory. */
json_t *hutch__cgroup_list_directories(const struct hutch__identity *identity,
                                       const char *container_id);
/* Kills the members of each such directory that a killed runtime left, and removes it. */
void hutch__cgroup_remove_directories(const json_t *directories);
