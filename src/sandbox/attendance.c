#include "sandbox/attendance.h"

#include "link/exchange.h"
#include "sandbox/egress.h"
#include "sandbox/plain.h"
#include "sandbox/record.h"

static uint64_t idle_ms(const json_t *options)
{
    return (uint64_t)json_integer_value(json_object_get(options, "idleTimeout"));
}

static int refuse_plain(const json_t *options, uint64_t idle_timeout_ms, hutch_error **err)
{
    if (!hutch__egress_rules(options) && !idle_timeout_ms)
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
    return hutch__wants_plain(options) ? refuse_plain(options, idle_ms(options), err) : 0;
}

static int configure(const struct hutch__call *call, struct hutch__link *link,
                     uint64_t idle_timeout_ms, unsigned flags, hutch_error **err)
{
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_CONFIGURE,
                                                         .limit_ms = call->timeout_ms };
    hutch__write_u64(&request.parameters, idle_timeout_ms);
    hutch__write_u16(&request.parameters,
                     hutch__egress_rules(call->options) ? HUTCH_PROXY_PORT : 0);
    hutch__write_u8(&request.parameters, flags & HUTCH_ARRANGE_DISOWN ? HUTCH_CONFIGURE_DISOWN : 0);
    return hutch__exchange(link, &request, err);
}

/* The caller may hold no lock. If a start changes the record meanwhile, our older value can reach
 * the guest after that start's, so the record is read again afterwards. */
static int configure_from_record(const struct hutch__call *call, const char *container_name,
                                 struct hutch__link *link, unsigned flags, hutch_error **err)
{
    uint64_t stored_ms = hutch__record_idle_timeout(call, container_name);
    uint64_t sent_ms;
    do {
        sent_ms = stored_ms;
        HUTCH_TRY(configure(call, link, sent_ms, flags, err));
        stored_ms = hutch__record_idle_timeout(call, container_name);
    } while (stored_ms != sent_ms);
    return 0;
}

int hutch__attendance_arrange(const struct hutch__call *call,
                              const struct hutch__container *container,
                              const struct hutch__route *route, unsigned flags, hutch_error **err)
{
    const json_t *options = call->options;
    uint64_t idle_timeout_ms = hutch__record_idle_timeout(call, container->name);
    /* The owner may use the plain transport even if this client does not. */
    if (flags & HUTCH_ARRANGE_DISOWN && call->engine->exec)
        hutch__plain_disown(call, container);
    if (!route->link)
        return refuse_plain(options, idle_timeout_ms, err);
    bool is_needed = hutch__egress_rules(options) || idle_timeout_ms;
    if (!is_needed && !(flags & (HUTCH_ARRANGE_CHANGED | HUTCH_ARRANGE_DISOWN)))
        return 0;
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = configure_from_record(call, container->name, route->link, flags, &problem);
    if (r == 0 && hutch__egress_rules(options))
        r = hutch__egress_ensure_proxy(call, container, flags & HUTCH_ARRANGE_BOOTED, &problem);
    /* If it has just stopped, the next call finds that out, and starts it again. */
    if (r == 0 || !is_needed || r == HUTCH_ELINK_LOST)
        return 0;
    return hutch__fail(err, r, "%s", hutch_error_message(problem));
}
