/* The object behind hutch_sandbox. A file lock per container orders starts, stops and destroys
 * among processes; a turn does the same among this object's threads, and keeps its status true. */
#pragma once

#include <pthread.h>

#include "base/clock.h"
#include "config/config.h"
#include "sandbox/route.h"

enum { HUTCH_CONTAINER_NAME_SIZE = 256 };

struct hutch_sandbox {
    /* Fixed once the object is made. */
    const struct hutch__engine *engine;
    json_t *own_options; /* the caller's and the defaults, with `id` and `engine` filled in */
    json_t *given;       /* only those that the caller set; NULL if it was opened */
    hutch_sandbox_options callbacks;
    char container_name[HUTCH_CONTAINER_NAME_SIZE];
    struct hutch__path home;
    uint64_t made_at_us;
    bool opened; /* found by id: it never creates, and takes any config */

    /* Its own options and those that it inherits; see sandbox/fork.h. A start may put others in
     * their place while other threads read, so every version lasts as long as the object. */
    _Atomic(json_t *) options;

    /* Used only during a turn. On the plain transport, its end stops an ephemeral container. */
    struct hutch__child tether;
    json_t *versions; /* of `options`, which this list owns */
    char hash[HUTCH_CONFIG_HASH_SIZE];
    int owner_lock; /* see sandbox/owner.h; -1 for none */

    pthread_mutex_t mutex;
    hutch_status status;
    struct hutch__route route;
    bool in_turn;
    pthread_t turn_holder;
    bool in_stop_hook;
    bool in_destroy_hook;
};

HUTCH_DEFINE_AUTO(hutch_sandbox)

/* `options` is complete, and is shared with the sandbox. */
int hutch__sandbox_make(hutch_sandbox **out, const struct hutch__engine *engine, json_t *options,
                        const char *container_name, const hutch_sandbox_options *callbacks,
                        hutch_error **err);
/* Whether a start by this object makes the sandbox permanent, and stores the object's options. */
bool hutch__sandbox_makes_permanent(const hutch_sandbox *sandbox);
/* Only during a turn, or before the object is shared. It also works out their hash. */
int hutch__sandbox_set_options(hutch_sandbox *sandbox, json_t *options, hutch_error **err);
int hutch__sandbox_call(const hutch_sandbox *sandbox, const hutch_cancel *cancel,
                        struct hutch__call *out, hutch_error **err);
/* A call that concerns no one sandbox. `options` receives what the call points at. */
int hutch__config_call(const hutch_config *config, json_t **options, struct hutch__call *out,
                       hutch_error **err);

int hutch__turn_take(hutch_sandbox *sandbox, const hutch_cancel *cancel, hutch_error **err);
void hutch__turn_end(hutch_sandbox *sandbox, hutch_status status);
void hutch__sandbox_set_status(hutch_sandbox *sandbox, hutch_status status);

/* A new reference to the route that the object holds. */
struct hutch__route hutch__sandbox_route(hutch_sandbox *sandbox);
/* Takes a reference of its own. NULL lets go of the route. */
void hutch__sandbox_set_route(hutch_sandbox *sandbox, const struct hutch__route *route);
/* Lets go of `route` only if it is still the one that the object holds. */
void hutch__sandbox_forget_route(hutch_sandbox *sandbox, const struct hutch__route *route);
/* For a running container: the object's route if that works, else a new one that the object does
 * not keep. That is the plain transport where there is no guest. */
int hutch__sandbox_reach(hutch_sandbox *sandbox, const struct hutch__call *call,
                         const struct hutch__container *container, struct hutch__route *out,
                         hutch_error **err);
