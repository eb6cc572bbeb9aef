/* The log of what the gateway allowed and refused. It names hosts, ports and secrets, and never
 * holds a path or a credential. At 1 MiB it replaces the file with the ending ".old". */
#pragma once

#include "programs/gateway/policy.h"
#include "programs/gateway/refusal.h"

/* `detail` follows the host and the port. */
void log_allowed(const struct policy *policy, const struct hutch__host *host, const char *detail);
void log_refused(const struct policy *policy, const struct hutch__host *host,
                 const struct refusal *refusal);
