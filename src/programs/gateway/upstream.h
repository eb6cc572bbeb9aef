/* Reaching a server: directly, or through the HTTP proxy that the host's variables name. */
#pragma once

#include "programs/gateway/net/peer.h"
#include "programs/gateway/policy.h"
#include "programs/gateway/refusal.h"

enum upstream_use {
    UPSTREAM_TUNNEL,     /* any bytes; https_proxy applies */
    UPSTREAM_PLAIN_HTTP, /* requests that the gateway writes; http_proxy applies */
};

bool upstream_has_proxy(const struct hutch__host *host, enum upstream_use use);
/* Connects if the policy allows that. For plain HTTP, *server may be the proxy itself. */
bool upstream_connect(const struct policy *policy, const struct hutch__host *host,
                      enum upstream_use use, struct peer *server, struct refusal *refusal);
/* Appends the header line with the proxy's credentials, if it has any. */
void upstream_write_credentials(const struct hutch__host *host, enum upstream_use use,
                                struct hutch__buf *out);
/* Appends HOST:PORT as a URL has it. */
void upstream_write_authority(const struct hutch__host *host, struct hutch__buf *out);
