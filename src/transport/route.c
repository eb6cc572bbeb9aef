#include "transport/route.h"

struct hutch__route hutch__route_share(const struct hutch__route *route)
{
    json_incref(route->exec_container.document);
    return (struct hutch__route){ .link = hutch__link_share(route->link),
                                  .exec_container = route->exec_container };
}

void hutch__route_clear(struct hutch__route *route)
{
    hutch__link_free(HUTCH_TAKE(route->link));
    hutch__container_clear(&route->exec_container);
}

int hutch__route_by_link(const struct hutch__call *call, const struct hutch__container *container,
                         unsigned flags, struct hutch__route *out, hutch_error **err)
{
    struct hutch__transport transport = { .relay = HUTCH_NO_CHILD };
    HUTCH_TRY(call->engine->connect(call, container, flags, &transport, err));
    HUTCH_AUTO(hutch__link) link = NULL;
    HUTCH_TRY(hutch__link_open(&link, &transport, call->timeout_ms, call->cancel, err));
    if (call->engine->capabilities & HUTCH_ENGINE_PAUSES_GUEST) {
        struct hutch__path lock =
            hutch__path("%s/locks/" HUTCH_PAUSE_LOCK, call->home.text, container->name);
        HUTCH_TRY(hutch__link_watch_pauses(link, lock.text, err));
    }
    out->link = HUTCH_TAKE(link);
    return 0;
}

void hutch__route_by_exec(const struct hutch__container *container, struct hutch__route *out)
{
    *out = hutch__route_share(&(struct hutch__route){ .exec_container = *container });
}
