#include "ops/dispatch.h"

#include "config/checks.h"
#include "sandbox/ownership.h"
#include "sandbox/stop.h"
#include "transport/exec_transport.h"

/* Other clients may stop the sandbox again and again, so the attempts need a bound. */
enum { ATTEMPTS_MAX = 8 };

int hutch__require_guest(hutch_sandbox *sandbox, const char *feature, hutch_error **err)
{
    HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
    if (route.exec_container.document || sandbox->spec->wants_exec_transport)
        return hutch__fail_without_guest(feature, err);
    return 0;
}

static int fail_not_running(const hutch_sandbox *sandbox, const struct hutch__dispatch *dispatch,
                            hutch_error **err)
{
    return hutch__fail_because(err, dispatch->code_if_stopped, dispatch->reason_if_stopped,
                               "sandbox '%.200s' is not running, and its processes are gone; a "
                               "command or a spawn starts it",
                               hutch_sandbox_id(sandbox));
}

static int require_running(hutch_sandbox *sandbox, const hutch_cancel *cancel,
                           const struct hutch__dispatch *dispatch, hutch_error **err)
{
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &call, err));
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__sandbox_find_container(sandbox, &call, &container, err));
    if (!hutch__container_exists(&container) && sandbox->opened)
        return hutch__fail_because(
            err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_SANDBOX,
            "sandbox '%.200s' no longer exists; create it with `hutch start`",
            hutch_sandbox_id(sandbox));
    return container.running ? 0 : fail_not_running(sandbox, dispatch, err);
}

/* Connects to the sandbox, but never starts it. Another client may stop or destroy the sandbox at
 * any moment, and a start would undo that. */
static int connect_if_running(hutch_sandbox *sandbox, const hutch_cancel *cancel,
                              const struct hutch__dispatch *dispatch, hutch_error **err)
{
    /* A reconnect would also find out that the sandbox is stopped, but its failure changes what
     * hutch_sandbox_status() reports. This check does not, so it comes first. */
    HUTCH_TRY(require_running(sandbox, cancel, dispatch, err));
    int r = hutch__sandbox_reconnect(sandbox, cancel, err);
    if (r != HUTCH_ESTOPPED)
        return r;
    hutch__error_clear(err);
    /* The check is repeated so that a sandbox that has just been destroyed is reported as missing,
     * not as stopped. */
    HUTCH_TRY(require_running(sandbox, cancel, dispatch, err));
    return fail_not_running(sandbox, dispatch, err);
}

static int connect_to_sandbox(hutch_sandbox *sandbox, const hutch_cancel *cancel,
                              const struct hutch__dispatch *dispatch, hutch_error **err)
{
    if (dispatch->guest_feature)
        HUTCH_TRY(hutch__require_guest(sandbox, dispatch->guest_feature, err));
    /* A sandbox object that has been destroyed skips the next two cases, so that the caller gets
     * HUTCH_EDESTROYED from hutch_sandbox_start(). */
    if (hutch_sandbox_status(sandbox) != HUTCH_STATUS_DESTROYED) {
        if (dispatch->code_if_stopped)
            return connect_if_running(sandbox, cancel, dispatch, err);
        if (sandbox->callbacks.flags & HUTCH_SANDBOX_MANUAL_START)
            return hutch__fail(err, HUTCH_ESTOPPED,
                               "sandbox '%.200s' is not started; start it, and call again",
                               hutch_sandbox_id(sandbox));
    }
    return hutch_sandbox_start(sandbox, NULL, (hutch_cancel *)cancel, err);
}

static int send_by_route(hutch_sandbox *sandbox, const struct hutch__route *route,
                         struct hutch__request *request, struct hutch__dispatch *dispatch,
                         hutch_error **err)
{
    dispatch->boot = (struct hutch__boot){ .is_exec_transport = !route->link };
    if (route->link) {
        dispatch->boot.id = hutch__link_peer(route->link)->boot_id;
        if (dispatch->exchange)
            return dispatch->exchange(route->link, request, err);
        return hutch__exchange(route->link, request, err);
    }
    if (dispatch->guest_feature)
        return hutch__fail_without_guest(dispatch->guest_feature, err);
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, NULL, &call, err));
    return hutch__exec_transport_exchange(&call, &route->exec_container, request,
                                          &dispatch->boot.id, err);
}

static int add_advice_to_lost_link(const char *advice, hutch_error **err)
{
    if (!err)
        return HUTCH_ELINK_LOST;
    hutch_reason reason = hutch_error_reason(*err);
    return hutch__fail_because(err, HUTCH_ELINK_LOST, reason, "%s, so %s",
                               hutch_error_message(*err), advice);
}

int hutch__dispatch(hutch_sandbox *sandbox, struct hutch__request *request,
                    struct hutch__dispatch *dispatch, hutch_error **err)
{
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
        if (!hutch__route_exists(&route)) {
            HUTCH_TRY(connect_to_sandbox(sandbox, request->cancel, dispatch, err));
            route = hutch__sandbox_route(sandbox);
        }
        /* Another thread may have stopped the sandbox just after this one connected to it. */
        if (!hutch__route_exists(&route))
            continue;
        uint64_t began_us = hutch__now_us();
        int r = send_by_route(sandbox, &route, request, dispatch, err);
        dispatch->time_us = hutch__now_us() - began_us;
        dispatch->may_have_run = !request->may_repeat;
        if (r == HUTCH_ELINK_LOST && route.link && dispatch->may_have_run)
            hutch__sandbox_recover_from_lost_link(sandbox, route.link);
        if (r == HUTCH_ELINK_LOST || !dispatch->may_have_run)
            hutch__sandbox_forget_route(sandbox, &route);
        if (dispatch->may_have_run && r == HUTCH_ELINK_LOST)
            return add_advice_to_lost_link(dispatch->advice_if_lost, err);
        if (dispatch->may_have_run)
            return r;
        hutch__error_clear(err);
    }
    return hutch__fail(err, HUTCH_EENGINE_FAILED,
                       "the sandbox keeps stopping before the command can begin; check that its "
                       "`command` keeps running");
}
