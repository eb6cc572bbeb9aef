/* Taking a sandbox down: stop and destroy. */
#include "sandbox/stop.h"

#include "base/cancel.h"
#include "base/sized.h"
#include "link/exchange.h"
#include "sandbox/egress.h"
#include "sandbox/ownership.h"
#include "sandbox/plain.h"
#include "sandbox/record.h"
#include "sandbox/review.h"
#include "state/lock.h"

/* Beyond the grace that the guest gives to processes. */
enum { SHUTDOWN_SLACK_MS = 700 };

/* How long a container has to show that it has been restarted, before it is taken for a stuck one.
 */
enum { BOOT_CHECK_MS = 2000 };

/* What take_down() returns when the sandbox is not one that its caller meant. */
enum { LEFT_ALONE = 1 };

struct takedown {
    bool destroys;
    bool is_abrupt;
    bool forces; /* whatever is lost */
    bool only_if_ephemeral;
    const hutch_cancel *cancel;
    const struct hutch__hello *only_if_dead; /* this guest, with its commands left running */
    const struct hutch__boot *only_this_boot;
};

/* A failure here only means that the engine has more to kill. */
static void end_commands(hutch_sandbox *sandbox, const struct hutch__call *call,
                         const struct hutch__container *container)
{
    struct hutch__call brief = *call;
    brief.timeout_ms = HUTCH_MIN(call->timeout_ms, HUTCH_STOP_GRACE_MS + SHUTDOWN_SLACK_MS);
    HUTCH_AUTO_ROUTE route = { 0 };
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_SHUTDOWN,
                                                         .limit_ms = HUTCH_STOP_GRACE_MS,
                                                         .grace_ms = SHUTDOWN_SLACK_MS };
    if (hutch__sandbox_reach(sandbox, &brief, container, &route, NULL) < 0)
        return;
    if (route.link)
        hutch__exchange(route.link, &request, NULL);
    else
        hutch__plain_terminate(&brief, container);
}

static int stop(hutch_sandbox *sandbox, const struct hutch__call *call,
                const struct hutch__container *container, bool is_abrupt, hutch_error **err)
{
    uint64_t began = hutch__now_ms();
    if (container->running && !is_abrupt)
        end_commands(sandbox, call, container);
    uint64_t spent = is_abrupt ? HUTCH_STOP_GRACE_MS : hutch__now_ms() - began;
    return call->engine->stop(call, container,
                              HUTCH_STOP_GRACE_MS - HUTCH_MIN(spent, HUTCH_STOP_GRACE_MS), err);
}

/* A guest that still runs has ended a lost link's commands itself, and so has a restart. */
static bool has_unwatched_commands(const struct hutch__call *call,
                                   const struct hutch__container *container,
                                   const struct hutch__hello *lost)
{
    HUTCH_AUTO_ROUTE route = { 0 };
    if (!container->running)
        return false;
    if (hutch__route_by_link(call, container, 0, &route, NULL) < 0)
        return !(call->engine->capabilities & HUTCH_ENGINE_IS_REMOTE);
    const struct hutch__hello *now = hutch__link_peer(route.link);
    return now->boot_id == lost->boot_id && now->guest_id != lost->guest_id;
}

static bool has_been_restarted(const struct hutch__call *call,
                               const struct hutch__container *container,
                               const struct hutch__boot *boot)
{
    if (!container->running || !boot->id)
        return false;
    struct hutch__call brief = *call;
    brief.timeout_ms = HUTCH_MIN(call->timeout_ms, BOOT_CHECK_MS);
    HUTCH_AUTO_ROUTE route = { 0 };
    uint64_t current = 0;
    if (boot->is_plain)
        current = hutch__plain_boot_id(&brief, container);
    else if (hutch__route_by_link(&brief, container, 0, &route, NULL) == 0)
        current = hutch__link_peer(route.link)->boot_id;
    return current && current != boot->id;
}

static bool is_permanent(const struct hutch__call *call, const struct hutch__container *container)
{
    return container->document && !hutch__record_says_ephemeral(call, container);
}

static int take_down(hutch_sandbox *sandbox, const struct takedown *how, hutch_error **err)
{
    const char *name = sandbox->container_name;
    bool deletes = how->destroys && hutch__json_flag(sandbox->options, "deleteOnDestroy");
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, how->cancel, &call, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(&call, &lock, name, err));

    HUTCH_AUTO_CONTAINER(container);
    int r = hutch__find_owned(sandbox, &call, &container, err);
    /* Only hutch's own files can be damaged, so there is no doubt whose they are. */
    bool damaged = r == HUTCH_ESTATE && deletes && how->forces;
    if (r < 0 && !damaged)
        return r;
    hutch__error_clear(err);
    if (how->only_if_dead && !has_unwatched_commands(&call, &container, how->only_if_dead))
        return 0;
    if (how->only_this_boot && has_been_restarted(&call, &container, how->only_this_boot))
        return LEFT_ALONE;
    if (how->only_if_ephemeral && (damaged || is_permanent(&call, &container)))
        return LEFT_ALONE;
    container.name = name;
    /* Before the stop, so that a refusal disturbs nothing, and after it for what came meanwhile. */
    bool spares_changes = deletes && !how->forces;
    if (spares_changes && container.running)
        HUTCH_TRY(hutch__review_guard(&call, &container, err));
    r = container.document || damaged ? stop(sandbox, &call, &container, how->is_abrupt, err) : 0;
    /* A cluster finishes a deletion by itself, once a lost node is back or gone. */
    if (r < 0 &&
        !(r == HUTCH_EDEADLINE && deletes && call.engine->capabilities & HUTCH_ENGINE_IS_REMOTE))
        return r;
    hutch__error_clear(err);
    hutch__sandbox_set_route(sandbox, NULL);
    hutch__child_clear(&sandbox->tether);
    if (!deletes)
        return 0;
    if (spares_changes)
        HUTCH_TRY(hutch__review_guard(&call, &container, err));
    else
        hutch__review_abandon(&call, &container);
    if (container.document || damaged)
        HUTCH_TRY(call.engine->remove(&call, &container, err));
    hutch__record_remove(&call, hutch_sandbox_id(sandbox), name);
    hutch__close(&sandbox->owner_lock);
    hutch__egress_forget(&call, name);
    if (call.engine->tidy)
        call.engine->tidy(&call);
    return 0;
}

static int take_down_in_turn(hutch_sandbox *sandbox, const struct takedown *how, hutch_error **err)
{
    HUTCH_TRY(hutch__turn_take(sandbox, how->cancel, err));
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED) {
        hutch__turn_end(sandbox, HUTCH_STATUS_DESTROYED);
        return 0;
    }
    hutch__sandbox_set_status(sandbox,
                              how->destroys ? HUTCH_STATUS_DESTROYING : HUTCH_STATUS_STOPPING);
    int r = take_down(sandbox, how, err);
    hutch_status reached = how->destroys ? HUTCH_STATUS_DESTROYED : HUTCH_STATUS_STOPPED;
    HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
    if (r == HUTCH_EUNAPPLIED || r == LEFT_ALONE)
        reached = hutch__route_exists(&route) ? HUTCH_STATUS_RUNNING : HUTCH_STATUS_STOPPED;
    hutch__turn_end(sandbox, r < 0 && r != HUTCH_EUNAPPLIED ? HUTCH_STATUS_ERROR : reached);
    if (r < 0)
        return hutch__wrap(err, r, "cannot %s sandbox '%.200s'", how->destroys ? "destroy" : "stop",
                           hutch_sandbox_id(sandbox));
    return 0;
}

static bool swap_flag(hutch_sandbox *sandbox, bool *flag, bool value)
{
    pthread_mutex_lock(&sandbox->mutex);
    bool old = *flag;
    *flag = value;
    pthread_mutex_unlock(&sandbox->mutex);
    return old;
}

/* A hook must not announce what will not happen. */
static bool will_take_down(hutch_sandbox *sandbox, const struct takedown *how)
{
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED)
        return false;
    if (how->destroys && !how->only_if_ephemeral)
        return true;
    struct hutch__call call;
    HUTCH_AUTO_CONTAINER(container);
    if (hutch__sandbox_call(sandbox, how->cancel, &call, NULL) < 0 ||
        hutch__find_owned(sandbox, &call, &container, NULL) < 0)
        return false;
    return how->destroys ? !is_permanent(&call, &container) : container.running;
}

/* Of calls that overlap, only the first runs the hook. */
static int announce_and_take_down(hutch_sandbox *sandbox, const struct takedown *how,
                                  hutch_error **err)
{
    const hutch_sandbox_options *callbacks = &sandbox->callbacks;
    void (*hook)(void *, hutch_sandbox *) =
        how->destroys ? callbacks->on_destroy : callbacks->on_stop;
    bool *announced = how->destroys ? &sandbox->in_destroy_hook : &sandbox->in_stop_hook;
    HUTCH_TRY(hutch__cancel_check(how->cancel, err));
    bool first = hook && !swap_flag(sandbox, announced, true);
    if (first && will_take_down(sandbox, how))
        hook(callbacks->user_data, sandbox);
    int r = take_down_in_turn(sandbox, how, err);
    if (first)
        swap_flag(sandbox, announced, false);
    return r;
}

int hutch_sandbox_stop(hutch_sandbox *sandbox, hutch_cancel *cancel, hutch_error **err)
{
    return announce_and_take_down(sandbox, &(struct takedown){ .cancel = cancel }, err);
}

int hutch_sandbox_destroy(hutch_sandbox *sandbox, unsigned flags, hutch_cancel *cancel,
                          hutch_error **err)
{
    HUTCH_TRY(hutch__flags_check(
        flags, HUTCH_DESTROY_FORCE | HUTCH_DESTROY_NOW | HUTCH_DESTROY_IF_EPHEMERAL, err));
    struct takedown how = { .destroys = true,
                            .is_abrupt = flags & (HUTCH_DESTROY_FORCE | HUTCH_DESTROY_NOW),
                            .forces = flags & HUTCH_DESTROY_FORCE,
                            .only_if_ephemeral = flags & HUTCH_DESTROY_IF_EPHEMERAL,
                            .cancel = cancel };
    return announce_and_take_down(sandbox, &how, err);
}

int hutch__sandbox_kill(hutch_sandbox *sandbox, const struct hutch__boot *boot, hutch_error **err)
{
    return take_down_in_turn(sandbox,
                             &(struct takedown){ .is_abrupt = true, .only_this_boot = boot }, err);
}

void hutch__sandbox_mourn(hutch_sandbox *sandbox, struct hutch__link *lost)
{
    if (sandbox->engine->capabilities & HUTCH_ENGINE_GUEST_IS_INIT ||
        hutch__turn_take(sandbox, NULL, NULL) < 0)
        return;
    hutch_status status = hutch_sandbox_status(sandbox);
    struct takedown how = { .is_abrupt = true, .only_if_dead = hutch__link_peer(lost) };
    if (status != HUTCH_STATUS_DESTROYED && hutch__link_mourn(lost))
        status = take_down(sandbox, &how, NULL) < 0 ? HUTCH_STATUS_ERROR : status;
    HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
    hutch__turn_end(sandbox,
                    status == HUTCH_STATUS_RUNNING && !route.link ? HUTCH_STATUS_STOPPED : status);
}
