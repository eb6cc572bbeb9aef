/* Running host programs through hutch-shim, which ties their life to ours and, for a normal user,
 * can make them root of a user namespace. */
#pragma once

#include "base/subprocess.h"
#include "base/words.h"
#include "engine/embedded/identity.h"
#include "engine/engine.h"

/* The ids that a sandbox of this user has. */
struct hutch__ids {
    bool rootless;
    bool subordinate; /* more than the one that is root inside */
    struct hutch__id_range users, groups;
};

void hutch__ids_read(struct hutch__ids *ids);

/* Keeps a sandbox's processes paused while the program runs. If the pause fails, the job fails with
 * HUTCH_ELINK_LOST when the sandbox has stopped, and with HUTCH_EIN_USE when a process ran. */
struct hutch__shim_pause {
    int link; /* a new connection to its guest */
};

/* Before the program runs, merges the overlay layer `below` into the layer `top`. */
struct hutch__shim_merge {
    const char *top;
    const char *below;
    const char *xattr_prefix;
};

struct hutch__shim_job {
    struct hutch__subprocess process; /* argv[0] is looked up on PATH */
    const char *directory;
    bool as_root;
    const struct hutch__identity *identity; /* for `as_root`; NULL is the current one */
    const struct hutch__shim_pause *pause;
    const struct hutch__shim_merge *merge;
    bool detach; /* the call returns at once, and the program may outlive the caller */
    bool needs_user_bus;
    /* The words of a program that serves a new network namespace, or NULL. It gets the last two
     * descriptors. */
    const json_t *network;
    const struct hutch__words
        *steps; /* further ones, as programs/shim/main.c lists them; may be NULL */
};

int hutch__shim_run(const struct hutch__call *call, const struct hutch__shim_job *job,
                    hutch_error **err);
/* The shim that would be run. */
int hutch__shim_locate(const struct hutch__call *call, struct hutch__path *out, hutch_error **err);
