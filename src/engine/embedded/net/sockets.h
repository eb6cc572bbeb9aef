/* Published sockets and the SSH agent. The host only listens; the guest accepts and relays. */
#pragma once

#include "engine/engine.h"

enum { HUTCH_SOCKETS_MAX = 32 };

/* The caller's SSH agent, or "". */
const char *hutch__sockets_agent(void);
/* Fails if a socket could not be published now, or the agent not be reached. */
int hutch__sockets_check(const struct hutch__call *call, const json_t *config, hutch_error **err);
/* The path inside of each. */
const char *hutch__sockets_inner_path(const json_t *spec);
int hutch__sockets_listen(const json_t *spec, int *fd, hutch_error **err);
/* Removes the files of those on which nothing listens. */
void hutch__sockets_remove(const json_t *config);
