#include "programs/proxy/policy.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <string.h>

#include "base/cleanup.h"
#include "programs/proxy/request.h"

/* An IPv4 address is stored as an IPv4-mapped IPv6 address, ::ffff:a.b.c.d. */
static bool parse_address(const char *text, struct in6_addr *out)
{
    *out = (struct in6_addr){ .s6_addr = { [10] = 0xff, 0xff } };
    return inet_pton(AF_INET, text, out->s6_addr + 12) == 1 || inet_pton(AF_INET6, text, out) == 1;
}

static bool read_address(const struct sockaddr *address, struct in6_addr *out)
{
    *out = (struct in6_addr){ .s6_addr = { [10] = 0xff, 0xff } };
    if (address && address->sa_family == AF_INET)
        memcpy(out->s6_addr + 12, &((const struct sockaddr_in *)address)->sin_addr, 4);
    else if (address && address->sa_family == AF_INET6)
        *out = ((const struct sockaddr_in6 *)address)->sin6_addr;
    else
        return false;
    return true;
}

static bool is_same_address(const struct in6_addr *one, const struct in6_addr *other)
{
    return memcmp(one->s6_addr, other->s6_addr, sizeof(one->s6_addr)) == 0;
}

static bool name_matches(const char *rule, bool is_wildcard, const char *host)
{
    size_t length = strlen(host);
    size_t rule_length = strlen(rule);
    if (!is_wildcard)
        return strcmp(rule, host) == 0;
    return length > rule_length + 1 && host[length - rule_length - 1] == '.' &&
           strcmp(host + length - rule_length, rule) == 0;
}

struct rule {
    /* A wildcard's "*." is left out of the host. The port is 0 if the rule names none. */
    struct destination destination;
    bool is_wildcard;
};

/* Returns false if the rule is invalid or does not cover `port`. A rule without a port covers 80
 * and 443. */
static bool parse_rule_for_port(const char *text, unsigned port, struct rule *out)
{
    *out = (struct rule){ .is_wildcard = strncmp(text, "*.", 2) == 0 };
    if (out->is_wildcard)
        text += 2;
    if (!destination_parse(text, strlen(text), &out->destination))
        return false;
    return out->destination.port ? port == out->destination.port : port == 80 || port == 443;
}

static bool is_name_listed(char *const *rules, const char *host, unsigned port)
{
    for (; *rules; rules++) {
        struct rule rule;
        if (parse_rule_for_port(*rules, port, &rule) &&
            name_matches(rule.destination.host, rule.is_wildcard, host))
            return true;
    }
    return false;
}

static bool is_address_listed(char *const *rules, const struct in6_addr *address, unsigned port)
{
    for (; *rules; rules++) {
        struct rule rule;
        struct in6_addr listed;
        if (parse_rule_for_port(*rules, port, &rule) && !rule.is_wildcard &&
            parse_address(rule.destination.host, &listed) && is_same_address(&listed, address))
            return true;
    }
    return false;
}

bool policy_allows_host(char *const *rules, const char *host, unsigned port)
{
    struct in6_addr address;
    if (parse_address(host, &address))
        return is_address_listed(rules, &address, port);
    return is_name_listed(rules, host, port);
}

/* From IANA's registries of special addresses. The first row that matches decides, and an address
 * that matches none is not public. */
static const struct {
    const char *prefix;
    unsigned bits;
    enum { SPECIAL, PUBLIC } kind;
} ranges[] = {
    { "0.0.0.0", 8, SPECIAL },
    { "10.0.0.0", 8, SPECIAL },
    { "100.64.0.0", 10, SPECIAL },
    { "127.0.0.0", 8, SPECIAL },
    { "169.254.0.0", 16, SPECIAL },
    { "172.16.0.0", 12, SPECIAL },
    { "192.0.0.0", 24, SPECIAL },
    { "192.0.2.0", 24, SPECIAL },
    { "192.88.99.0", 24, SPECIAL },
    { "192.168.0.0", 16, SPECIAL },
    { "198.18.0.0", 15, SPECIAL },
    { "198.51.100.0", 24, SPECIAL },
    { "203.0.113.0", 24, SPECIAL },
    { "224.0.0.0", 3, SPECIAL },
    /* Azure serves each virtual machine its own settings at this address. */
    { "168.63.129.16", 32, SPECIAL },
    { "0.0.0.0", 0, PUBLIC },
    { "2001::", 23, SPECIAL },
    { "2001:db8::", 32, SPECIAL },
    { "2002::", 16, SPECIAL },
    { "3fff::", 20, SPECIAL },
    { "2000::", 3, PUBLIC },
};

static bool has_prefix(const struct in6_addr *address, const struct in6_addr *prefix, unsigned bits)
{
    for (unsigned bit = 0; bit < bits; bit++) {
        unsigned mask = 0x80U >> (bit % 8);
        if ((address->s6_addr[bit / 8] & mask) != (prefix->s6_addr[bit / 8] & mask))
            return false;
    }
    return true;
}

static bool is_public(const struct in6_addr *address)
{
    enum { MAPPED_IPV4_PREFIX_BITS = 96 };
    for (size_t i = 0; i < HUTCH_COUNT(ranges); i++) {
        struct in6_addr prefix;
        parse_address(ranges[i].prefix, &prefix);
        unsigned bits = ranges[i].bits;
        if (!strchr(ranges[i].prefix, ':'))
            bits += MAPPED_IPV4_PREFIX_BITS;
        if (has_prefix(address, &prefix, bits))
            return ranges[i].kind == PUBLIC;
    }
    return false;
}

/* Returns whether one of this machine's network interfaces has the address. If they cannot be
 * listed, it returns true, so that the address is refused. */
static bool may_be_local(const struct in6_addr *address)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return true;
    bool found = false;
    struct in6_addr own;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
        found |= read_address(each->ifa_addr, &own) && is_same_address(&own, address);
    freeifaddrs(interfaces);
    return found;
}

bool policy_allows_address(char *const *rules, const struct sockaddr *address, unsigned port)
{
    struct in6_addr bytes;
    if (!read_address(address, &bytes))
        return false;
    return is_address_listed(rules, &bytes, port) || (is_public(&bytes) && !may_be_local(&bytes));
}
