/* Running host programs through hutch-shim. The shim takes the steps that a job asks for, such as
 * entering namespaces and mounting, and then runs the job's program, which is killed if this
 * process dies, unless the job sets `detach`. wire/shim.h describes those steps. */
#pragma once

#include "base/process/subprocess.h"
#include "engine/embedded/identity.h"
#include "engine/engine.h"

/* A new network namespace for the program, and the helper (slirp4netns) that serves it. */
struct hutch__shim_network {
    const char *const *helper_argv;
    int socket; /* the helper's end of the socket pair that it shares with the guest */
    int log;    /* the file that receives the helper's messages */
};

struct hutch__shim_overlay {
    char *options;
    char *target;
};

struct hutch__shim_volume {
    const char *source; /* a real path on the host */
    char *target;
};

/* What the shim mounts in a private mount namespace, which the program inherits. Relative paths
 * start at the job's directory. */
struct hutch__shim_mounts {
    struct hutch__shim_overlay root;
    struct hutch__shim_overlay *reviews;
    size_t review_count;
    struct hutch__shim_volume *volumes;
    size_t volume_count;
};

/* Keeps a sandbox's processes paused while the program runs. If the pause fails, the job fails with
 * HUTCH_ELINK_LOST when the sandbox has stopped, and with HUTCH_EIN_USE when one of its processes
 * ran in spite of the pause. */
struct hutch__shim_pause {
    int link; /* a new connection to the sandbox's guest */
};

/* Before the program runs, merges the overlay layer `below` into the layer `top`. */
struct hutch__shim_merge {
    const char *top;
    const char *below;
    const char *xattr_prefix;
};

/* The steps are taken in the order of these fields. A step that is NULL or false is left out. */
struct hutch__shim_job {
    struct hutch__subprocess process;       /* argv[0] is looked up on PATH */
    const char *directory;                  /* the working directory of the shim and the program */
    const struct hutch__identity *identity; /* NULL means hutch__identity_current() */
    bool as_root;        /* the program runs as root of the identity's user namespace, if any */
    bool needs_user_bus; /* the program talks to a normal user's systemd */
    const struct hutch__shim_network *network;
    bool unserved_network; /* a new network namespace that has only a loopback interface */
    /* The words of wire/fence.h, which end with NULL. They need one of the two networks above. */
    const char *const *fence;
    const struct hutch__shim_mounts *mounts;
    const struct hutch__shim_pause *pause;
    const struct hutch__shim_merge *merge;
    bool detach; /* the call returns at once, and the program may outlive the caller */
};

/* Fails with HUTCH_EENGINE_UNAVAILABLE, and with the remedy, if the job needs a user namespace and
 * the system restricts them. */
int hutch__shim_run(const struct hutch__call *call, const struct hutch__shim_job *job,
                    hutch_error **err);
/* Runs a job that only enters a user namespace, unless the caller is root and needs none. */
int hutch__shim_check_user_namespace(const struct hutch__call *call, hutch_error **err);
