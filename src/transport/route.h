/* A route is how commands reach a running container: by a link to its guest, or else by the
 * transport 'exec'. Routes are counted references, so a thread can go on using one that the sandbox
 * object has dropped. */
#pragma once

#include "engine/engine.h"
#include "link/link.h"

/* A zeroed route means that there is no connection to a container. */
struct hutch__route {
    struct hutch__link *link;
    struct hutch__container exec_container; /* set only if the route is the transport 'exec' */
};

static inline bool hutch__route_exists(const struct hutch__route *route)
{
    return route->link || route->exec_container.document;
}

/* Identifies a boot, which is one run of a container. Each transport numbers boots in its own way,
 * so ids from different transports cannot be compared. */
struct hutch__boot {
    bool is_exec_transport;
    uint64_t id; /* 0: not known */
};

/* Returns a new reference, which hutch__route_clear() releases. */
struct hutch__route hutch__route_share(const struct hutch__route *route);
void hutch__route_clear(struct hutch__route *route);
#define HUTCH_AUTO_ROUTE HUTCH_CLEANUP(hutch__route_clear) struct hutch__route

/* Connects to the container's guest. `flags` are those of the engine's `connect`. */
int hutch__route_by_link(const struct hutch__call *call, const struct hutch__container *container,
                         unsigned flags, struct hutch__route *out, hutch_error **err);
/* Makes a route that uses the transport 'exec'. The route takes a reference to the container. */
void hutch__route_by_exec(const struct hutch__container *container, struct hutch__route *out);
