/* The object behind hutch_sandbox. Starts, stops and destroys happen one at a time. Between
 * processes, a file lock for each container ensures that. Between the threads that share this
 * object, hutch__transition_begin() and hutch__transition_end() do, and they also keep the object's
 * status up to date. */
#pragma once

#include <pthread.h>

#include "base/clock.h"
#include "egress/client.h"
#include "transport/route.h"

struct hutch_sandbox {
    /* These are fixed once the object is made. */
    const struct hutch__engine *engine;
    struct hutch__spec *own_spec; /* the caller's options and the defaults, with an id and engine */
    hutch_sandbox_options callbacks;
    char container_name[HUTCH_CONTAINER_NAME_SIZE];
    struct hutch__path home;
    uint64_t made_at_us;
    bool opened; /* from hutch_sandbox_open(): it never creates a container or checks its hash */
    char opened_hash[HUTCH_CONFIG_HASH_SIZE]; /* the config hash of the container that it opened */

    /* The current spec: `own_spec`, plus what it inherits from a checkpoint. A start may replace it
     * while other threads read it, so the earlier specs are not freed until the object is. */
    _Atomic(const struct hutch__spec *) spec;

    /* These are used only during a transition. */
    struct hutch__inherited_spec *inherited_specs; /* owns each `spec` other than `own_spec` */
    /* On the transport 'exec', an owner runs this shell in its ephemeral container. The shell stops
     * the container when its stdin closes, as it does when the owner exits. */
    struct hutch__child keepalive;
    struct hutch__gateway_client gateway;
    int owner_lock;   /* see sandbox/owner_lock.h; -1 for none */
    bool has_started; /* one of this object's starts has succeeded */

    /* Any thread may read whether the container that the object last saw lacks a fence. */
    _Atomic bool lacks_fence;

    /* The mutex guards the fields below it. */
    pthread_mutex_t mutex;
    hutch_status status;
    struct hutch__route route;
    char *fork_image; /* see hutch__fork_spec_with_image() in sandbox/fork.h; NULL for none */
    bool in_transition;
    pthread_t transition_thread;
    /* See hutch__hook_claim() in sandbox/stop.h for these two. */
    bool in_stop_hook;
    bool in_destroy_hook;
};

HUTCH_DEFINE_AUTO(hutch_sandbox)

/* Allocates a sandbox object. It takes ownership of `spec`, even if it fails. */
int hutch__sandbox_make(hutch_sandbox **out, const struct hutch__engine *engine,
                        struct hutch__spec *spec, const char *container_name,
                        const hutch_sandbox_options *callbacks, hutch_error **err);
/* Takes ownership of `spec`, even if it fails, and makes it the current one. Call it only during a
 * transition, or before the object is shared. */
int hutch__sandbox_adopt_spec(hutch_sandbox *sandbox, struct hutch__spec *spec, hutch_error **err);
/* Whether a start by this object leaves the sandbox permanent (not ephemeral), and stores the
 * object's options in its record. */
bool hutch__sandbox_makes_permanent(const hutch_sandbox *sandbox);

/* Prepares a call to the sandbox's engine. */
int hutch__sandbox_call(const hutch_sandbox *sandbox, const hutch_cancel *cancel,
                        struct hutch__call *out, hutch_error **err);
/* Prepares a call that is about no particular sandbox. The caller frees *spec after the call. */
int hutch__config_call(const hutch_config *config, struct hutch__spec **spec,
                       struct hutch__call *out, hutch_error **err);

/* Like hutch_sandbox_start(), and defined beside it, but it never creates or boots a container. It
 * fails with HUTCH_ESTOPPED if the container is not running. */
int hutch__sandbox_reconnect(hutch_sandbox *sandbox, const hutch_cancel *cancel, hutch_error **err);

/* Waits until no other thread is in a transition (a start, stop or destroy), and then begins one.
 * After a success, the caller must call hutch__transition_end(). */
int hutch__transition_begin(hutch_sandbox *sandbox, const hutch_cancel *cancel, hutch_error **err);
void hutch__transition_end(hutch_sandbox *sandbox, hutch_status status);
void hutch__sandbox_set_status(hutch_sandbox *sandbox, hutch_status status);

/* Returns a new reference to the route that the object holds. */
struct hutch__route hutch__sandbox_route(hutch_sandbox *sandbox);
/* The object takes a reference of its own. NULL makes it drop its route. */
void hutch__sandbox_set_route(hutch_sandbox *sandbox, const struct hutch__route *route);
/* Drops the object's route and changes a status of "running" to "stopped", unless another thread
 * has already replaced `route` with a new one. */
void hutch__sandbox_forget_route(hutch_sandbox *sandbox, const struct hutch__route *route);
/* Gives a route to a running container: the object's own link if it still answers, or else a new
 * route that the object does not keep. Where no guest runs, it uses the transport 'exec'. */
int hutch__sandbox_connect(hutch_sandbox *sandbox, const struct hutch__call *call,
                           const struct hutch__container *container, struct hutch__route *out,
                           hutch_error **err);
