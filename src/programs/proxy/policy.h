/* Which hosts and addresses a sandbox may reach. Rules are the values of `allowHosts`. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* `host` is in lower case, with no brackets and no final dot. `rules` ends with NULL. */
bool policy_allows_host(char *const *rules, const char *host, unsigned port);
/* Allows a public address that is not this machine's, and any address that a rule names. */
bool policy_allows_address(char *const *rules, const struct sockaddr *address, unsigned port);
