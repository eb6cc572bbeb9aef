/* Where a container's cgroup goes, and what it can limit. For root, the cgroup is created below the
 * caller's own, or by systemd on a machine with systemd and cgroup v2. For a normal user, that
 * user's systemd instance creates it, and without one the container gets no cgroup. */
#pragma once

#include "engine/embedded/identity.h"
#include "engine/engine.h"

struct hutch__cgroup {
    enum hutch__cgroup_manager manager;
    /* A path for cgroupfs, "SLICE:PREFIX:NAME" for systemd, and NULL without a manager. */
    char *location;
    bool can_limit_memory;
    bool can_limit_swap;
    bool can_limit_cpu;
    bool can_limit_pids;
    const char *remedy; /* advice for a user who asks for a limit that it cannot enforce */
};

/* Works out where the cgroup would go and what it could limit. It does not create the cgroup. */
int hutch__cgroup_choose(const struct hutch__identity *identity, const char *container_id,
                         struct hutch__cgroup *out, hutch_error **err);
void hutch__cgroup_clear(struct hutch__cgroup *cgroup);
#define HUTCH_AUTO_CGROUP(name) HUTCH_CLEANUP(hutch__cgroup_clear) struct hutch__cgroup name = { 0 }

/* Refuses the limits that the cgroup could not enforce. */
int hutch__cgroup_check(const struct hutch__call *call, const struct hutch__cgroup *cgroup,
                        const struct hutch__limits *limits, hutch_error **err);
/* Whether both cgroup versions are mounted. */
bool hutch__cgroup_is_hybrid(void);

/* Gives a JSON array, for launch.json (see oci_runner.h), of the cgroup directories that a runtime
 * started by this process would create for the container without systemd, one per hierarchy. It is
 * empty for a normal user. The caller releases *out, also after a failure. */
int hutch__cgroup_list_directories(const struct hutch__identity *identity, const char *container_id,
                                   json_t **out, hutch_error **err);
/* Removes those directories, in case a killed runtime has left them behind. It kills any process
 * that is still in one. */
void hutch__cgroup_remove_directories(const json_t *directories);
