#include "ops/dispatch.h"

#include "config/checks.h"
#include "sandbox/ownership.h"
#include "sandbox/stop.h"
#include "transport/exec_transport.h"

/* Others may keep stopping the sandbox. */
enum { ATTEMPTS_MAX = 8 };

int hutch__guest_check(hutch_sandbox *sandbox, const char *feature, hutch_error **err)
{
    HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
    return route.exec_container.document || sandbox->spec->wants_exec_transport
               ? hutch__fail_without_guest(feature, err)
               : 0;
}

static int connect_to(hutch_sandbox *sandbox, const hutch_cancel *cancel,
                      const struct hutch__dispatch *how, hutch_error **err)
{
    if (how->needs_guest)
        HUTCH_TRY(hutch__guest_check(sandbox, how->needs_guest, err));
    if (how->if_stopped && hutch_sandbox_status(sandbox) != HUTCH_STATUS_DESTROYED) {
        struct hutch__call call;
        HUTCH_AUTO_CONTAINER(container);
        HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &call, err));
        HUTCH_TRY(hutch__sandbox_find_container(sandbox, &call, &container, err));
        if (!container.document && sandbox->opened)
            return hutch__fail(err, HUTCH_ENOT_FOUND,
                               "sandbox '%.200s' no longer exists; create it with `hutch start`",
                               hutch_sandbox_id(sandbox));
        if (!container.running)
            return hutch__fail(err, how->if_stopped,
                               "sandbox '%.200s' is not running, and its processes are gone; a "
                               "command or a spawn starts it",
                               hutch_sandbox_id(sandbox));
    }
    if (!how->if_stopped && sandbox->callbacks.flags & HUTCH_SANDBOX_MANUAL_START &&
        hutch_sandbox_status(sandbox) != HUTCH_STATUS_DESTROYED)
        return hutch__fail(err, HUTCH_ESTOPPED,
                           "sandbox '%.200s' is not started; start it, and call again",
                           hutch_sandbox_id(sandbox));
    return hutch_sandbox_start(sandbox, NULL, (hutch_cancel *)cancel, err);
}

static int exchange_by(hutch_sandbox *sandbox, const struct hutch__route *route,
                       struct hutch__request *request, struct hutch__dispatch *how,
                       hutch_error **err)
{
    how->boot = (struct hutch__boot){ .is_exec_transport = !route->link };
    if (route->link) {
        how->boot.id = hutch__link_peer(route->link)->boot_id;
        return (how->exchange ? how->exchange : hutch__exchange)(route->link, request, err);
    }
    if (how->needs_guest)
        return hutch__fail_without_guest(how->needs_guest, err);
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, NULL, &call, err));
    return hutch__exec_transport_exchange(&call, &route->exec_container, request, &how->boot.id,
                                          err);
}

int hutch__dispatch(hutch_sandbox *sandbox, struct hutch__request *request,
                    struct hutch__dispatch *how, hutch_error **err)
{
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
        if (!hutch__route_exists(&route)) {
            HUTCH_TRY(connect_to(sandbox, request->cancel, how, err));
            route = hutch__sandbox_route(sandbox);
        }
        if (!hutch__route_exists(&route))
            continue;
        uint64_t began = hutch__now_us();
        int r = exchange_by(sandbox, &route, request, how, err);
        how->time_us = hutch__now_us() - began;
        if (r == HUTCH_ELINK_LOST && route.link && !request->may_repeat)
            hutch__sandbox_recover_from_lost_link(sandbox, route.link);
        if (r == HUTCH_ELINK_LOST || request->may_repeat)
            hutch__sandbox_forget_route(sandbox, &route);
        how->was_sent = !request->may_repeat;
        if (how->was_sent && r == HUTCH_ELINK_LOST && err)
            return hutch__fail(err, r, "%s, so %s", hutch_error_message(*err), how->if_lost);
        if (how->was_sent)
            return r;
        hutch__error_clear(err);
    }
    return hutch__fail(err, HUTCH_EENGINE_FAILED,
                       "the sandbox keeps stopping before the command can begin; check that its "
                       "`command` keeps running");
}
