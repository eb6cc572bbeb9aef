/* A launch plan says everything about how one boot of a container is isolated. It is worked out
 * from the container's spec and identity, and from what this machine has now.
 *
 * The runner (runner.h) carries a plan out, and decides nothing itself. The plan is the same for
 * the native runner and for an OCI runtime. */
#pragma once

#include "base/process/words.h"
#include "engine/embedded/net/sockets.h"
#include "engine/embedded/run/cgroup.h"
#include "engine/embedded/run/mounts.h"
#include "engine/embedded/store/host/layer.h"

/* These files in the container's directory hold the guest's pid and, with the native runner, its
 * start time (base/process/start_time.h). */
#define HUTCH_PID_FILE "pid"
#define HUTCH_START_TIME_FILE "pid.start"

/* Each descriptor is -1 when it is not open. The functions of descriptors.h open and close them for
 * each attempt to start. */
struct hutch__launch_descriptors {
    /* The guest inherits these. */
    int listener;          /* the socket on which the guest accepts links */
    int setup;             /* a file in memory with the guest's settings; see wire/setup.h */
    int log;               /* the locked log file of liveness.h */
    int guest_network_end; /* one end of a socket pair; `helper_network_end` is the other */
    int guest_agent_end;   /* likewise, with `helper_agent_end` */
    int published_sockets[HUTCH_SOCKETS_MAX];
    size_t published_socket_count;
    /* slirp4netns inherits these. */
    int helper_network_end;
    int helper_log;
    int helper_agent_end; /* for the process that connects to the SSH agent */
    /* The library keeps this connection to `listener`, as its first link to the guest. */
    int link;
};

/* The inputs for one boot of a container. A plan borrows them, so they must outlive it. */
struct hutch__embedded_boot {
    const struct hutch__container *container;
    const struct hutch__spec *spec; /* the spec that the container was created with */
    struct hutch__identity identity;
    struct hutch__host_layer host_layer; /* set only for the `host` image */
    bool is_owned;                       /* the container stops when its first link closes */
    bool is_restart;                     /* the container has run before */
};

struct hutch__launch_plan {
    const struct hutch__embedded_boot *boot;
    char *directory; /* the container's directory, with a trailing slash */
    char hostname[64];

    struct hutch__id_maps id_maps;
    struct hutch__ids swapped_ids; /* see store/swapped_layers.h */
    struct hutch__ids guest_ids;   /* root's, unless the container's only user is another */

    /* The CLONE_NEW flags of the namespaces that the runner makes. The shim has by then made the
     * user namespace, and the network namespace of `network_helper` or `has_unserved_network`. */
    int namespaces;
    bool has_unserved_network;
    struct hutch__words network_helper; /* slirp4netns's command line; empty if not needed */
    struct hutch__words fence;          /* the words of wire/fence.h; empty if there is none */

    struct hutch__mount_plan mounts;
    bool read_only_root;
    /* Paths in the container that are hidden, and that are read-only. Both lists end with NULL. */
    const char *const *masked_paths;
    const char *const *read_only_paths;

    uint64_t command_capabilities;
    uint64_t guest_capabilities; /* `command_capabilities`, plus what the guest itself needs */
    bool no_new_privileges;

    const struct hutch__cgroup *cgroup;
    struct hutch__limits limits; /* with the default for `pids`, where the cgroup can enforce it */

    struct hutch__launch_descriptors descriptors;
};

/* Fails if `call->spec` asks for something that no plan could provide. It runs before the container
 * is created. */
int hutch__launch_plan_check(const struct hutch__call *call, hutch_error **err);
/* Fills in all but the descriptors, and changes nothing in the container. */
int hutch__launch_plan_init(struct hutch__launch_plan *plan, const struct hutch__call *call,
                            const struct hutch__embedded_boot *boot,
                            const struct hutch__cgroup *cgroup, hutch_error **err);
void hutch__launch_plan_clear(struct hutch__launch_plan *plan);
#define HUTCH_AUTO_LAUNCH_PLAN(name)                                                               \
    HUTCH_CLEANUP(hutch__launch_plan_clear) struct hutch__launch_plan name = { 0 }

static inline bool hutch__launch_plan_has_network_helper(const struct hutch__launch_plan *plan)
{
    return plan->network_helper.count > 0;
}
