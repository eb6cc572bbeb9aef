/* How commands reach a running container: a link to its guest, or else the plain transport. */
#pragma once

#include "engine/engine.h"
#include "link/link.h"

/* All zero when there is none. */
struct hutch__route {
    struct hutch__link *link;
    struct hutch__container exec_container; /* has a document only on the transport 'exec' */
};

static inline bool hutch__route_exists(const struct hutch__route *route)
{
    return route->link || route->exec_container.document;
}

/* One start of a container. Each transport has its own way to number them. */
struct hutch__boot {
    bool is_exec_transport;
    uint64_t id; /* 0: not known */
};

struct hutch__route hutch__route_share(const struct hutch__route *route);
void hutch__route_clear(struct hutch__route *route);
#define HUTCH_AUTO_ROUTE HUTCH_CLEANUP(hutch__route_clear) struct hutch__route

int hutch__route_by_link(const struct hutch__call *call, const struct hutch__container *container,
                         unsigned flags, struct hutch__route *out, hutch_error **err);
void hutch__route_by_exec(const struct hutch__container *container, struct hutch__route *out);
