#include "sandbox/dispatch.h"

#include "sandbox/ownership.h"
#include "sandbox/plain.h"
#include "sandbox/stop.h"

/* Others may keep stopping the sandbox. */
enum { ATTEMPTS_MAX = 8 };

static int refuse_plain(const char *feature, hutch_error **err)
{
    return hutch__fail(
        err, HUTCH_EUNSUPPORTED,
        "%s needs hutch's guest, and this sandbox is reached by the transport 'exec'; "
        "leave `transport` unset, and run `hutch doctor` if it is",
        feature);
}

int hutch__guest_check(hutch_sandbox *sandbox, const char *feature, hutch_error **err)
{
    HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
    return route.plain.document || hutch__wants_plain(sandbox->options) ? refuse_plain(feature, err)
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
        HUTCH_TRY(hutch__find_owned(sandbox, &call, &container, err));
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
    how->boot = (struct hutch__boot){ .is_plain = !route->link };
    if (route->link) {
        how->boot.id = hutch__link_peer(route->link)->boot_id;
        return (how->exchange ? how->exchange : hutch__exchange)(route->link, request, err);
    }
    if (how->needs_guest)
        return refuse_plain(how->needs_guest, err);
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, NULL, &call, err));
    return hutch__plain_exchange(&call, &route->plain, request, &how->boot.id, err);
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
            hutch__sandbox_mourn(sandbox, route.link);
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
