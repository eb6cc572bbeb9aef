/* Serving the HTTP requests that a client sends on one connection, one after another. */
#pragma once

#include "programs/gateway/http/request.h"
#include "programs/gateway/net/peer.h"

/* `tunnel` is where the connection leads, or NULL if the client talks to a proxy. Returns true only
 * if such a client has sent CONNECT, which is left to the caller to answer, and then sets *wanted.
 */
bool requests_serve(const struct policy *policy, struct peer *client,
                    const struct destination *tunnel, struct hutch__host *wanted);
/* Logs the refusal, and queues it as an HTTP response. */
void requests_refuse(const struct policy *policy, struct peer *client,
                     const struct hutch__host *host, const struct refusal *refusal);
