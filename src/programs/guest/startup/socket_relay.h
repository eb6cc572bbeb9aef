/* A socket relay accepts connections, and forwards each to the unix socket at a path. Relays serve
 * the sandbox's published sockets and the SSH agent. */
#pragma once

/* Returns a listener at `path` that every user of the sandbox can reach, or -1 on failure. */
int socket_relay_listen(const char *path);
/* Takes over the listener, and forwards its connections to `path`. It dies on failure. */
void socket_relay_start(int listener, const char *path);
