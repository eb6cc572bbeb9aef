/* A tunnel carries one TCP connection between a stream and the sandbox's loopback. The connect
 * request dials a port, and the accept request takes the next connection to the proxy's port. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Opens the proxy's port, unless it is open already. On failure, this returns false and sets errno.
 */
bool tunnel_listen_for_proxy(uint16_t port);
