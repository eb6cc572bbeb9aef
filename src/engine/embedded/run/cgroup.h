/* Where a container's cgroup goes, and what it can limit. For root, the cgroup is created below the
 * caller's own, or by systemd on a machine with systemd and cgroup v2. For a normal user, that
 * user's systemd instance creates it, and without one the container gets no cgroup. */
#pragma once

#include "engine/embedded/identity.h"
#include "engine/engine.h"

enum {
    HUTCH_CPU_PERIOD_US = 100000,
    HUTCH_CGROUP_HIERARCHIES_MAX = 32,
};

/* Where a container's cgroup goes in one hierarchy, when systemd does not make it. */
struct hutch__cgroup_directory {
    char *hierarchy; /* its directory below HUTCH_CGROUP_ROOT, such as "cpu,cpuacct" */
    char *parent;    /* the caller's cgroup */
    char *path;
};

struct hutch__cgroup {
    enum hutch__cgroup_manager manager;
    /* A path for cgroupfs, "SLICE:PREFIX:NAME" for systemd, and NULL without a manager. */
    char *location;
    bool is_v2;
    struct hutch__cgroup_directory directories[HUTCH_CGROUP_HIERARCHIES_MAX];
    size_t directory_count;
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

/* Returns the paths of `directories` as a JSON array, for launch.json, or NULL if memory runs out.
 */
json_t *hutch__cgroup_directories_to_json(const struct hutch__cgroup *cgroup);
/* Removes the directories of such an array. It kills any process
 * that is still in one. */
void hutch__cgroup_remove_directories(const json_t *directories);
