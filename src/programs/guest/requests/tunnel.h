/* TCP on the sandbox's loopback: the connect request reaches a port, and the accept request takes
 * the next connection to the proxy's. */
#pragma once

#include "programs/guest/core/stream.h"

extern const struct request_ops connect_request;
extern const struct request_ops accept_request;

/* Can be repeated. False sets errno. */
bool tunnel_listen(uint16_t port);
