/* Which addresses a sandbox may reach: the public ones, and those that `allowPrivate` opens. The
 * fence, a Kubernetes NetworkPolicy and the gateway all follow this one list of rules. */
#pragma once

#include "base/net/address.h"

struct hutch__address_rule {
    struct hutch__range range;
    bool allows;
};

/* The first rule that contains an address decides. An address that no rule contains is closed. */
struct hutch__address_policy {
    struct hutch__address_rule *rules;
    size_t count;
    size_t capacity;
    /* The rules before this index come from `allowPrivate` and from this machine's addresses. The
     * rest tell public addresses from others. */
    size_t first_general_rule;
    bool failed;
};

/* `allowed` holds the entries of `allowPrivate`. With `closes_host`, the addresses that this
 * machine has now are closed, even if they are public. On failure, it returns false and sets errno.
 */
bool hutch__address_policy_init(struct hutch__address_policy *policy, const char *const *allowed,
                                size_t allowed_count, bool closes_host);
void hutch__address_policy_clear(struct hutch__address_policy *policy);
/* Returns the index of the rule that decides about `address`, or the number of rules if none does.
 */
size_t hutch__address_policy_find(const struct hutch__address_policy *policy,
                                  const struct hutch__range *address);
bool hutch__address_policy_allows(const struct hutch__address_policy *policy,
                                  const struct hutch__range *address);

#define HUTCH_AUTO_ADDRESS_POLICY(name)                                                            \
    HUTCH_CLEANUP(hutch__address_policy_clear) struct hutch__address_policy name = { 0 }
