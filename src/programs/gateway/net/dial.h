/* Making a TCP connection from the host. */
#pragma once

#include "programs/gateway/policy.h"
#include "programs/gateway/refusal.h"

/* Returns a socket, or -1. The name is resolved once, and only addresses that `policy` allows are
 * tried, so a name server cannot steer the connection elsewhere. A NULL `policy` allows all. */
int dial(const struct policy *policy, const struct hutch__host *host, struct refusal *refusal);
bool dial_check_address(const struct policy *policy, const struct hutch__host *host,
                        const struct hutch__range *address, struct refusal *refusal);
