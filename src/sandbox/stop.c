#include "sandbox/stop.h"

#include "base/cancel.h"
#include "link/exchange.h"
#include "sandbox/ownership.h"
#include "transport/exec_transport.h"

enum {
    /* How long the guest has to answer, after the grace period that it gives to its processes. */
    SHUTDOWN_ANSWER_MS = 700,
    /* How long has_been_restarted() waits for a container's boot id. A container that does not
     * answer in time counts as not restarted, and is killed. */
    BOOT_CHECK_MS = 2000,
};

/* Asks the sandbox's commands to end. Failures are ignored, because the engine's stop then kills
 * whatever is left. */
static void end_commands(hutch_sandbox *sandbox, const struct hutch__call *call,
                         const struct hutch__container *container)
{
    struct hutch__call short_call = *call;
    short_call.timeout_ms = HUTCH_MIN(call->timeout_ms, HUTCH_STOP_GRACE_MS + SHUTDOWN_ANSWER_MS);
    HUTCH_AUTO_ROUTE route = { 0 };
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_SHUTDOWN,
                                                         .limit_ms = HUTCH_STOP_GRACE_MS,
                                                         .grace_ms = SHUTDOWN_ANSWER_MS };
    if (hutch__sandbox_connect(sandbox, &short_call, container, &route, NULL) < 0)
        return;
    if (route.link)
        hutch__exchange(route.link, &request, NULL);
    else
        hutch__exec_transport_terminate(&short_call, container);
}

int hutch__sandbox_stop_container(hutch_sandbox *sandbox, const struct hutch__call *call,
                                  const struct hutch__container *container, bool is_graceful,
                                  hutch_error **err)
{
    if (!is_graceful)
        return call->engine->stop(call, container, 0, err);
    uint64_t began_ms = hutch__now_ms();
    if (container->running)
        end_commands(sandbox, call, container);
    uint64_t spent_ms = HUTCH_MIN(hutch__now_ms() - began_ms, HUTCH_STOP_GRACE_MS);
    return call->engine->stop(call, container, HUTCH_STOP_GRACE_MS - spent_ms, err);
}

void hutch__sandbox_disconnect(hutch_sandbox *sandbox)
{
    hutch__gateway_client_detach(&sandbox->gateway);
    hutch__sandbox_set_route(sandbox, NULL);
    hutch__child_clear(&sandbox->keepalive);
}

hutch_status hutch__sandbox_status_by_route(hutch_sandbox *sandbox)
{
    HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
    return hutch__route_exists(&route) ? HUTCH_STATUS_RUNNING : HUTCH_STATUS_STOPPED;
}

bool hutch__hook_claim(hutch_sandbox *sandbox, bool *in_hook)
{
    pthread_mutex_lock(&sandbox->mutex);
    bool is_first = !*in_hook;
    *in_hook = true;
    pthread_mutex_unlock(&sandbox->mutex);
    return is_first;
}

void hutch__hook_release(hutch_sandbox *sandbox, bool *in_hook)
{
    pthread_mutex_lock(&sandbox->mutex);
    *in_hook = false;
    pthread_mutex_unlock(&sandbox->mutex);
}

/* The sandbox's container, and its lock. */
struct locked_container {
    struct hutch__call call;
    struct hutch__lock lock;
    struct hutch__container container;
};

static void locked_container_clear(struct locked_container *locked)
{
    hutch__container_clear(&locked->container);
    hutch__lock_release(&locked->lock);
}

#define AUTO_LOCKED(name) HUTCH_CLEANUP(locked_container_clear) struct locked_container name = { 0 }

static int lock_container(hutch_sandbox *sandbox, const hutch_cancel *cancel,
                          struct locked_container *out, hutch_error **err)
{
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &out->call, err));
    HUTCH_TRY(hutch__call_lock(&out->call, &out->lock, sandbox->container_name, err));
    return hutch__sandbox_find_container(sandbox, &out->call, &out->container, err);
}

static int stop_locked(hutch_sandbox *sandbox, const struct locked_container *locked,
                       bool is_graceful, hutch_error **err)
{
    if (hutch__container_exists(&locked->container))
        HUTCH_TRY(hutch__sandbox_stop_container(sandbox, &locked->call, &locked->container,
                                                is_graceful, err));
    hutch__sandbox_disconnect(sandbox);
    return 0;
}

static bool has_been_restarted(const struct locked_container *locked,
                               const struct hutch__boot *boot)
{
    if (!locked->container.running || !boot->id)
        return false;
    struct hutch__call short_call = locked->call;
    short_call.timeout_ms = HUTCH_MIN(short_call.timeout_ms, BOOT_CHECK_MS);
    HUTCH_AUTO_ROUTE route = { 0 };
    uint64_t current = 0;
    if (boot->is_exec_transport)
        current = hutch__exec_transport_boot_id(&short_call, &locked->container);
    else if (hutch__route_by_link(&short_call, &locked->container, 0, &route, NULL) == 0)
        current = hutch__link_peer(route.link)->boot_id;
    return current && current != boot->id;
}

static int stop_gracefully(hutch_sandbox *sandbox, const hutch_cancel *cancel, hutch_error **err)
{
    AUTO_LOCKED(locked);
    HUTCH_TRY(lock_container(sandbox, cancel, &locked, err));
    return stop_locked(sandbox, &locked, true, err);
}

static int kill_boot(hutch_sandbox *sandbox, const struct hutch__boot *boot, hutch_error **err)
{
    AUTO_LOCKED(locked);
    HUTCH_TRY(lock_container(sandbox, NULL, &locked, err));
    return has_been_restarted(&locked, boot) ? 0 : stop_locked(sandbox, &locked, false, err);
}

/* If this sets *is_needed to true, a transition has begun, and the caller must call end_stop(). An
 * object that has been destroyed needs no stop. */
static int begin_stop(hutch_sandbox *sandbox, const hutch_cancel *cancel, bool *is_needed,
                      hutch_error **err)
{
    HUTCH_TRY(hutch__transition_begin(sandbox, cancel, err));
    *is_needed = hutch_sandbox_status(sandbox) != HUTCH_STATUS_DESTROYED;
    if (*is_needed)
        hutch__sandbox_set_status(sandbox, HUTCH_STATUS_STOPPING);
    else
        hutch__transition_end(sandbox, HUTCH_STATUS_DESTROYED);
    return 0;
}

/* Ends the transition that begin_stop() began. `code` is the return code of the stop. */
static int end_stop(hutch_sandbox *sandbox, int code, hutch_error **err)
{
    if (code < 0) {
        hutch__transition_end(sandbox, HUTCH_STATUS_ERROR);
        return hutch__wrap(err, code, "cannot stop sandbox '%.200s'", hutch_sandbox_id(sandbox));
    }
    hutch__transition_end(sandbox, hutch__sandbox_status_by_route(sandbox));
    return 0;
}

static bool is_running(hutch_sandbox *sandbox, const hutch_cancel *cancel)
{
    struct hutch__call call;
    HUTCH_AUTO_CONTAINER(container);
    return hutch_sandbox_status(sandbox) != HUTCH_STATUS_DESTROYED &&
           hutch__sandbox_call(sandbox, cancel, &call, NULL) == 0 &&
           hutch__sandbox_find_container(sandbox, &call, &container, NULL) == 0 &&
           container.running;
}

int hutch_sandbox_stop(hutch_sandbox *sandbox, hutch_cancel *cancel, hutch_error **err)
{
    const hutch_sandbox_options *callbacks = &sandbox->callbacks;
    HUTCH_TRY(hutch__cancel_check(cancel, err));
    bool runs_hook = callbacks->on_stop && hutch__hook_claim(sandbox, &sandbox->in_stop_hook);
    /* The hook must not announce a stop that is not going to happen. */
    if (runs_hook && is_running(sandbox, cancel))
        callbacks->on_stop(callbacks->user_data, sandbox);
    bool is_needed = false;
    int r = begin_stop(sandbox, cancel, &is_needed, err);
    if (is_needed)
        r = end_stop(sandbox, stop_gracefully(sandbox, cancel, err), err);
    if (runs_hook)
        hutch__hook_release(sandbox, &sandbox->in_stop_hook);
    return r;
}

int hutch__sandbox_kill(hutch_sandbox *sandbox, const struct hutch__boot *boot, hutch_error **err)
{
    bool is_needed;
    HUTCH_TRY(begin_stop(sandbox, NULL, &is_needed, err));
    return is_needed ? end_stop(sandbox, kill_boot(sandbox, boot, err), err) : 0;
}

/* Commands survive a lost link only if the guest died and the container did not: a guest ends the
 * commands of a link that it loses, and a restart ends all of them. */
static bool has_orphaned_commands(const struct locked_container *locked,
                                  const struct hutch__hello *lost_hello)
{
    const struct hutch__call *call = &locked->call;
    HUTCH_AUTO_ROUTE route = { 0 };
    if (!locked->container.running)
        return false;
    /* A failure to connect means that the guest has died, unless connections can fail anyway. */
    if (hutch__route_by_link(call, &locked->container, 0, &route, NULL) < 0)
        return !(call->engine->capabilities & HUTCH_ENGINE_CONNECTION_CAN_FAIL);
    const struct hutch__hello *new_hello = hutch__link_peer(route.link);
    return new_hello->boot_id == lost_hello->boot_id && new_hello->guest_id != lost_hello->guest_id;
}

static int kill_if_guest_died(hutch_sandbox *sandbox, const struct hutch__hello *lost_hello)
{
    AUTO_LOCKED(locked);
    HUTCH_TRY(lock_container(sandbox, NULL, &locked, NULL));
    return has_orphaned_commands(&locked, lost_hello) ? stop_locked(sandbox, &locked, false, NULL)
                                                      : 0;
}

void hutch__sandbox_recover_from_lost_link(hutch_sandbox *sandbox, struct hutch__link *lost)
{
    /* If the guest is PID 1, its death has already ended every process in the container. */
    if (sandbox->engine->capabilities & HUTCH_ENGINE_GUEST_IS_INIT)
        return;
    if (hutch__transition_begin(sandbox, NULL, NULL) < 0)
        return;
    hutch_status status = hutch_sandbox_status(sandbox);
    if (status != HUTCH_STATUS_DESTROYED && hutch__link_claim_recovery(lost) &&
        kill_if_guest_died(sandbox, hutch__link_peer(lost)) < 0)
        status = HUTCH_STATUS_ERROR;
    HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
    if (status == HUTCH_STATUS_RUNNING && !route.link)
        status = HUTCH_STATUS_STOPPED;
    hutch__transition_end(sandbox, status);
}
