#include "sandbox/session.h"

#include "config/checks.h"
#include "link/exchange.h"
#include "sandbox/record.h"
#include "transport/exec_transport.h"
#include "wire/fence.h"

static int send_settings(const struct hutch__call *call, struct hutch__link *link,
                         uint64_t idle_timeout_ms, unsigned flags, hutch_error **err)
{
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_CONFIGURE,
                                                         .limit_ms = call->timeout_ms };
    hutch__write_u64(&request.parameters, idle_timeout_ms);
    hutch__write_u16(&request.parameters,
                     hutch__spec_has_gateway(call->spec) ? HUTCH_PROXY_PORT : 0);
    hutch__write_u8(&request.parameters, flags & HUTCH_SESSION_DISOWN ? HUTCH_CONFIGURE_DISOWN : 0);
    return hutch__exchange(link, &request, err);
}

/* The caller may not be holding the container's lock. If another start changes the record
 * meanwhile, our older value can reach the guest after the newer one. So the record is read again
 * after each send, until it has not changed. */
static int send_recorded_settings(const struct hutch__call *call, const char *container_name,
                                  struct hutch__link *link, unsigned flags, hutch_error **err)
{
    uint64_t stored_ms;
    HUTCH_TRY(hutch__record_idle_timeout_ms(call, container_name, &stored_ms, err));
    uint64_t sent_ms;
    do {
        sent_ms = stored_ms;
        HUTCH_TRY(send_settings(call, link, sent_ms, flags, err));
        HUTCH_TRY(hutch__record_idle_timeout_ms(call, container_name, &stored_ms, err));
    } while (stored_ms != sent_ms);
    return 0;
}

int hutch__session_set_up(const struct hutch__call *call, const struct hutch__container *container,
                          const struct hutch__route *route, unsigned flags, hutch_error **err)
{
    uint64_t idle_timeout_ms;
    HUTCH_TRY(hutch__record_idle_timeout_ms(call, container->name, &idle_timeout_ms, err));
    /* The owner may use the transport 'exec' even if this client does not. It is then the owner's
     * keepalive process that would stop the container, so that has to be ended. */
    if (flags & HUTCH_SESSION_DISOWN && call->engine->exec)
        hutch__exec_transport_disown(call, container);
    if (!route->link)
        return hutch__spec_check_without_guest(call->spec, idle_timeout_ms, err);
    bool has_gateway_or_timeout = hutch__spec_has_gateway(call->spec) || idle_timeout_ms;
    if (!has_gateway_or_timeout && !(flags & (HUTCH_SESSION_CHANGED | HUTCH_SESSION_DISOWN)))
        return 0;
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = send_recorded_settings(call, container->name, route->link, flags, &problem);
    /* A failure matters only if the sandbox has a gateway or an idle timeout. A lost link is
     * ignored even then: the sandbox has just stopped, and the next call starts it again. */
    if (r == 0 || !has_gateway_or_timeout || r == HUTCH_ELINK_LOST)
        return 0;
    return hutch__error_copy(err, problem);
}
