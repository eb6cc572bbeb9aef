#include "egress/address_policy.h"

#include <ifaddrs.h>
#include <string.h>

#include "base/cleanup.h"

/* No option opens these. They lead to the sandbox itself, or, from the gateway, to the host. */
static const char *const loopback_ranges[] = { "0.0.0.0/8", "127.0.0.0/8", "::/127", NULL };

static const char *const lan_ranges[] = { "10.0.0.0/8",     "100.64.0.0/10", "172.16.0.0/12",
                                          "192.168.0.0/16", "fc00::/7",      NULL };

/* The metadata services that are not at a link-local address: those of Alibaba Cloud and Azure, and
 * the IPv6 ones of AWS and Google Cloud. */
static const char *const metadata_ranges[] = { "100.100.100.200", "168.63.129.16", "fd00:ec2::/32",
                                               "fd20:ce::/32", NULL };

/* The rest of IANA's registries of special addresses, where they lie within `public_ranges`. */
static const char *const special_ranges[] = {
    "169.254.0.0/16",  "192.0.0.0/24",   "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
    "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",  "2001::/23",      "2001:db8::/32",
    "2002::/16",       "3fff::/20",      NULL,
};

static const char *const public_ranges[] = { "0.0.0.0/0", "2000::/3", NULL };
static const char *const every_range[] = { "0.0.0.0/0", "::/0", NULL };

static void append(struct hutch__address_policy *policy, struct hutch__range range, bool allows)
{
    if (policy->count == policy->capacity) {
        size_t capacity = 2 * policy->capacity + 64;
        struct hutch__address_rule *rules = realloc(policy->rules, capacity * sizeof(*rules));
        if (!rules) {
            policy->failed = true;
            return;
        }
        policy->rules = rules;
        policy->capacity = capacity;
    }
    policy->rules[policy->count++] =
        (struct hutch__address_rule){ .range = range, .allows = allows };
}

/* A NAT64 router passes 64:ff9b::A.B.C.D on to A.B.C.D, so each IPv4 rule covers that form too. */
static void add_rule(struct hutch__address_policy *policy, struct hutch__range range, bool allows)
{
    append(policy, range, allows);
    if (range.is_ipv6)
        return;
    struct hutch__range translated = { .is_ipv6 = true,
                                       .bits = 96 + range.bits,
                                       .bytes = { 0x00, 0x64, 0xff, 0x9b } };
    memcpy(translated.bytes + 12, range.bytes, 4);
    append(policy, translated, allows);
}

static void add_rules(struct hutch__address_policy *policy, const char *const *ranges, bool allows)
{
    struct hutch__range range;
    for (; *ranges; ranges++)
        if (hutch__range_parse(*ranges, strlen(*ranges), &range))
            add_rule(policy, range, allows);
}

static void add_allowed(struct hutch__address_policy *policy, const char *const *allowed,
                        size_t count)
{
    bool allows_lan = false;
    for (size_t i = 0; i < count; i++) {
        struct hutch__range range;
        if (strcmp(allowed[i], "all") == 0)
            add_rules(policy, every_range, true);
        else if (strcmp(allowed[i], "lan") == 0)
            allows_lan = true;
        else if (hutch__range_parse(allowed[i], strlen(allowed[i]), &range))
            add_rule(policy, range, true);
    }
    add_rules(policy, metadata_ranges, false);
    if (allows_lan)
        add_rules(policy, lan_ranges, true);
}

static bool close_host_addresses(struct hutch__address_policy *policy)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return false;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        struct hutch__range address;
        if (!hutch__range_of_socket_address(each->ifa_addr, &address))
            continue;
        /* A host has a link-local IPv6 address for each container, and all are closed anyway. */
        bool is_link_local = address.is_ipv6 && address.bytes[0] == 0xfe;
        if (!is_link_local && !hutch__range_is_loopback(&address))
            add_rule(policy, address, false);
    }
    freeifaddrs(interfaces);
    return true;
}

bool hutch__address_policy_init(struct hutch__address_policy *policy, const char *const *allowed,
                                size_t allowed_count, bool closes_host)
{
    add_rules(policy, loopback_ranges, false);
    add_allowed(policy, allowed, allowed_count);
    if (closes_host && !close_host_addresses(policy))
        return false;
    policy->first_general_rule = policy->count;
    add_rules(policy, lan_ranges, false);
    add_rules(policy, special_ranges, false);
    add_rules(policy, public_ranges, true);
    if (policy->failed)
        errno = ENOMEM;
    return !policy->failed;
}

void hutch__address_policy_clear(struct hutch__address_policy *policy)
{
    free(policy->rules);
    *policy = (struct hutch__address_policy){ 0 };
}

size_t hutch__address_policy_find(const struct hutch__address_policy *policy,
                                  const struct hutch__range *address)
{
    size_t index = 0;
    while (index < policy->count && !hutch__range_contains(&policy->rules[index].range, address))
        index++;
    return index;
}

bool hutch__address_policy_allows(const struct hutch__address_policy *policy,
                                  const struct hutch__range *address)
{
    size_t index = hutch__address_policy_find(policy, address);
    return index < policy->count && policy->rules[index].allows;
}
