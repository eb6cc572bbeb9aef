/* Published Unix sockets and the SSH agent. For each published socket, the library creates a
 * listening socket on the host. The guest inherits it, accepts its connections, and relays them
 * into the sandbox. */
#pragma once

#include "engine/engine.h"

enum { HUTCH_SOCKETS_MAX = 32 };

/* The path of the caller's SSH agent, or "". */
const char *hutch__sockets_ssh_agent(void);
/* Fails if a socket could not be published now, or if the agent is wanted and is not there. */
int hutch__sockets_check(const struct hutch__call *call, const struct hutch__spec *spec,
                         hutch_error **err);
int hutch__sockets_listen(const struct hutch__published_socket *published, int *fd,
                          hutch_error **err);
/* Removes the file of each published socket on which nothing listens. */
void hutch__sockets_remove_stale(const struct hutch__network_spec *network);
