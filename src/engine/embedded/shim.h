/* Running host programs through hutch-shim. The shim takes the steps that a job asks for, such as
 * entering namespaces and mounting, and then runs the job's program, which is killed if this
 * process dies, unless the job sets `detach`. wire/shim.h describes those steps. */
#pragma once

#include "base/process/subprocess.h"
#include "base/process/words.h"
#include "engine/embedded/identity.h"
#include "engine/engine.h"

/* Keeps a sandbox's processes paused while the program runs. If the pause fails, the job fails with
 * HUTCH_ELINK_LOST when the sandbox has stopped, and with HUTCH_EIN_USE when one of its processes
 * ran in spite of the pause. */
struct hutch__shim_pause {
    int link; /* a new connection to the sandbox's guest */
};

/* The steps are taken in the order of these fields. A step that is NULL or false is left out. */
struct hutch__shim_job {
    /* argv[0] is looked up on PATH. If argv is NULL, the steps are the whole job. */
    struct hutch__subprocess process;
    const char *directory;                  /* the working directory of the shim and the program */
    const struct hutch__identity *identity; /* NULL means hutch__identity_current() */
    bool detach;         /* the call returns at once, and the job may outlive the caller */
    bool as_root;        /* a normal user's job runs as root of a user namespace */
    bool needs_user_bus; /* the job talks to a normal user's systemd */
    const struct hutch__words *steps; /* further steps, in the words of wire/shim.h */
    const struct hutch__shim_pause *pause;
    const struct hutch__words *last_steps;
    /* If this is set, the shim's stdin and stdout are sockets, and this is called once it has
     * started. Its stdin is closed afterwards. If this fails, the shim is killed instead. */
    int (*converse)(void *context, struct hutch__child *shim, hutch_error **err);
    void *context;
};

/* Fails with HUTCH_EENGINE_UNAVAILABLE, and with the remedy, if the job needs a user namespace and
 * the system restricts them. */
int hutch__shim_run(const struct hutch__call *call, const struct hutch__shim_job *job,
                    hutch_error **err);
/* Runs a job that only enters a user namespace, unless the caller is root and needs none. */
int hutch__shim_check_user_namespace(const struct hutch__call *call, hutch_error **err);
/* Makes a normal user the owner of a whole tree, whichever of their ids owned it. Each directory is
 * changed after its entries. */
int hutch__shim_give_to_caller(const struct hutch__call *call, const char *path, hutch_error **err);
