/* A tunnel carries one TCP connection between a stream and the sandbox's loopback. The connect
 * request dials a port, and the accept request takes the next connection to the proxy's port. That
 * is a loopback port on which the guest listens for the proxy, which runs on the host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Listens on the proxy's port, unless the guest already does so. On failure, this returns false and
 * sets errno. */
bool tunnel_listen_for_proxy(uint16_t port);
