/* Running host programs through hutch-shim, which ties their life to ours and, for a normal user,
 * can make them root of a user namespace. */
#pragma once

#include "base/subprocess.h"
#include "base/words.h"
#include "engine/engine.h"

/* The ids that a sandbox of this user has. */
struct hutch__ids {
    bool rootless;
    bool subordinate; /* more than the one that is root inside */
    struct hutch__id_range {
        struct hutch__path mapper;
        char first[24];
        char count[24];
    } users, groups;
};

void hutch__ids_read(struct hutch__ids *ids);

struct hutch__shim_job {
    struct hutch__subprocess process; /* argv[0] is looked up on PATH */
    const char *directory;
    bool as_root;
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
