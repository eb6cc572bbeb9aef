/* The ports of the sandbox's loopback that lead to the gateway; wire/fence.h has their numbers.
 *
 * What arrives there waits until a request of the gateway takes it, so a program does not notice a
 * gateway that is starting or being replaced. If no gateway comes for some seconds, the ports
 * close, so that programs fail instead of waiting for ever. */
#pragma once

#include <netinet/in.h>

#include "programs/guest/link/stream.h"

enum gateway_port { GATEWAY_PORT_PROXY, GATEWAY_PORT_CAPTURE, GATEWAY_PORT_QUERY };

/* Opens the ports that are not open. On failure, this returns false and sets errno. */
bool gateway_ports_open(void);
/* Ends a request whose call to gateway_ports_open() or gateway_ports_hold() has just failed. */
void gateway_ports_fail(struct stream *stream);
/* Keeps the ports open until gateway_ports_release(), which must follow even after a failure.
 * Returns a new descriptor of the port's socket, or -1. */
int gateway_ports_hold(enum gateway_port port);
void gateway_ports_release(void);
/* Closes the ports if it is time for that. Returns the time at which to call this again. */
uint64_t gateway_ports_tick(void);

static inline struct sockaddr_in loopback_at(uint16_t port)
{
    return (struct sockaddr_in){ .sin_family = AF_INET,
                                 .sin_port = htons(port),
                                 .sin_addr = { htonl(INADDR_LOOPBACK) } };
}
