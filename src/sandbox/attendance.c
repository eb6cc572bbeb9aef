#include "sandbox/attendance.h"

#include "link/exchange.h"
#include "sandbox/egress.h"

static uint64_t idle_ms(const json_t *options)
{
    return (uint64_t)json_integer_value(json_object_get(options, "idleTimeout"));
}

static int refuse_plain(const json_t *options, hutch_error **err)
{
    if (!hutch__egress_rules(options) && !idle_ms(options))
        return 0;
    return hutch__fail(
        err, HUTCH_EUNSUPPORTED,
        "option '%s' needs hutch's guest, and this sandbox is reached by the transport "
        "'exec'; leave `transport` unset, and run `hutch doctor` if it is",
        hutch__egress_rules(options) ? "allowHosts" : "idleTimeout");
}

int hutch__attendance_check(const json_t *options, hutch_error **err)
{
    HUTCH_TRY(hutch__egress_check(options, err));
    if (idle_ms(options) && !hutch__json_flag(options, "init"))
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "option 'idleTimeout' needs `init`, without which a container cannot "
                           "stop itself; remove one of them");
    return hutch__wants_plain(options) ? refuse_plain(options, err) : 0;
}

int hutch__attendance_arrange(const struct hutch__call *call,
                              const struct hutch__container *container,
                              const struct hutch__route *route, bool booted, bool changed,
                              hutch_error **err)
{
    const json_t *options = call->options;
    if (!route->link)
        return refuse_plain(options, err);
    bool is_needed = hutch__egress_rules(options) || idle_ms(options);
    if (!is_needed && !changed)
        return 0;
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_CONFIGURE,
                                                         .limit_ms = call->timeout_ms };
    hutch__write_u64(&request.parameters, idle_ms(options));
    hutch__write_u16(&request.parameters, hutch__egress_rules(options) ? HUTCH_PROXY_PORT : 0);
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = hutch__exchange(route->link, &request, &problem);
    if (r == 0 && hutch__egress_rules(options))
        r = hutch__egress_ensure_proxy(call, container, booted, &problem);
    /* If it has just stopped, the next call finds that out, and starts it again. */
    if (r == 0 || !is_needed || r == HUTCH_ELINK_LOST)
        return 0;
    return hutch__fail(err, r, "%s", hutch_error_message(problem));
}
