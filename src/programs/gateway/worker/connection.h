/* Serving one connection from the sandbox. The caller then finishes the client. */
#pragma once

#include "programs/gateway/net/peer.h"
#include "programs/gateway/policy.h"

/* The client follows the proxy variables. */
void connection_serve_proxy(const struct policy *policy, struct peer *client);
/* The client believes that it has reached its server. The stream begins with the IPv4 address and
 * the port that it dialled. */
void connection_serve_captured(const struct policy *policy, struct peer *client);
