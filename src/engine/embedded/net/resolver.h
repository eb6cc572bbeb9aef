/* A sandbox's /etc/resolv.conf. It is written anew at each start, since the host's changes. */
#pragma once

#include "base/json.h"

/* Writes nothing if the sandbox is to have no DNS. */
int hutch__resolver_write(const char *path, const json_t *config, hutch_error **err);
/* Whether the sandbox would ask the host's name servers, and all of those are IPv6. */
bool hutch__resolver_is_out_of_reach(const json_t *config);
