/* The steps of a start, which start.c puts in order. */
#pragma once

#include "sandbox/sandbox.h"

/* The state of one start, from finding the container until there is a route to it. */
struct hutch__start {
    hutch_sandbox *sandbox;
    bool may_boot; /* otherwise it only connects to a container that is running */
    struct hutch__call call;
    struct hutch__container container;
    struct hutch__route route;
    hutch_error *link_error;    /* why the link failed; once set, this boot gets no second try */
    struct hutch__lock id_lock; /* held from refuse_second_name() until the start ends */
    json_t *restrictions;       /* inherited from a checkpoint (see fork.h); may be NULL */
    hutch_error *warning;       /* for the caller, once the start has succeeded */
    bool has_exited;            /* the container stopped by itself during the boot */
    bool guest_cannot_run;      /* see struct hutch__create_request */
    bool has_booted;            /* the container was not running, or had to be restarted */
    bool has_made_clones;       /* its review volumes hold nothing of an earlier container's */
    hutch_outcome outcome;
};

/* Creates the container, which must not exist. */
int hutch__start_create(struct hutch__start *start, hutch_error **err);
/* Starts the container, has it fenced, and opens the route. */
int hutch__start_boot(struct hutch__start *start, hutch_error **err);
/* Warns if a new container runs without its entrypoint. It fails instead if the caller has named a
 * program that could not be run at all. */
int hutch__start_check_entrypoint(const struct hutch__start *start, hutch_error **err);
/* Opens the route to a running container. `flags` are those of the engine's `connect`. It fails
 * with HUTCH_ELINK_LOST if the container turns out not to be running, or if it runs without its
 * fence because something other than hutch has started it. */
int hutch__start_connect(struct hutch__start *start, unsigned flags, hutch_error **err);
