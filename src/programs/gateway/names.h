/* The name server of a sandbox with `allowHosts`. No query leaves the machine. A listed name gets a
 * stand-in address, from which the gateway later learns what a connection is meant for. */
#pragma once

#include "base/buf.h"
#include "programs/gateway/policy.h"

/* Gives each name that the policy spells out its address, so that an address which a program has
 * remembered from an earlier worker still leads to that name. */
void names_init(const struct policy *policy);
/* Appends the answer to a DNS query, or nothing if it is not one. If the query asks for the IPv4
 * address of a name that is not listed, that name is put in *refused. */
void names_answer(const struct policy *policy, const unsigned char *query, size_t length,
                  struct hutch__buf *out, struct hutch__host *refused);
/* Returns the host that a connection to `address` is meant for. */
struct hutch__host names_find(const struct policy *policy, const struct hutch__range *address,
                              unsigned port);
