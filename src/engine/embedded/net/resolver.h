/* A sandbox's /etc/resolv.conf. It is written anew at each start, since the host's file changes. */
#pragma once

#include "engine/engine.h"

/* Fails if the default network cannot reach the name servers: if `dns` has a loopback or IPv6
 * address, or if the host's servers are to be used and all are IPv6. No server is contacted. */
int hutch__resolver_check(const struct hutch__call *call, const struct hutch__network_spec *network,
                          hutch_error **err);
/* Writes nothing if the sandbox is to have no DNS. */
int hutch__resolver_write(const char *path, const struct hutch__network_spec *network,
                          hutch_error **err);
