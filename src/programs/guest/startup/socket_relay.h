/* A socket relay accepts connections, and forwards each to another unix socket. Relays serve the
 * sandbox's published sockets and the SSH agent. Both functions die on failure. */
#pragma once

/* Takes over the listener, and forwards its connections to `path`. */
void socket_relay_start(int listener, const char *path);
/* Listens at HUTCH_AGENT_SOCKET for every user of the sandbox, and gets each connection to the
 * agent from the socket `connector`; see wire/setup.h. */
void socket_relay_start_agent(int connector);
