/* A sandbox's /etc/resolv.conf. It is written anew at each start, since the host's file changes. */
#pragma once

#include "engine/engine.h"

/* Fails if the sandbox's name servers could not be reached from its network. */
int hutch__resolver_check(const struct hutch__call *call, const struct hutch__network_spec *network,
                          hutch_error **err);
/* Writes nothing if the sandbox is to have no DNS. */
int hutch__resolver_write(const char *path, const struct hutch__network_spec *network,
                          hutch_error **err);
