#include "programs/proxy/policy.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <string.h>

#include "base/cleanup.h"
#include "programs/proxy/request.h"

/* An IPv4 address is held as the IPv6 address that maps it. */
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

static bool is_same(const struct in6_addr *one, const struct in6_addr *other)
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

/* By `address` if that is given, else by `host`. */
static bool is_listed(char *const *rules, const char *host, const struct in6_addr *address,
                      unsigned port)
{
    for (; *rules; rules++) {
        bool is_wildcard = strncmp(*rules, "*.", 2) == 0;
        const char *text = *rules + (is_wildcard ? 2 : 0);
        struct destination rule = { .port = 0 };
        struct in6_addr listed;
        if (!destination_parse(text, strlen(text), &rule) ||
            (rule.port ? port != rule.port : port != 80 && port != 443))
            continue;
        if (address ? !is_wildcard && parse_address(rule.host, &listed) && is_same(&listed, address)
                    : name_matches(rule.host, is_wildcard, host))
            return true;
    }
    return false;
}

bool policy_allows_host(char *const *rules, const char *host, unsigned port)
{
    struct in6_addr address;
    return is_listed(rules, host, parse_address(host, &address) ? &address : NULL, port);
}

/* From IANA's registries of special addresses. The first row that matches wins. */
static const struct {
    const char *prefix;
    unsigned bits;
    bool is_public;
} ranges[] = {
    { "0.0.0.0", 8 },       { "10.0.0.0", 8 },     { "100.64.0.0", 10 },    { "127.0.0.0", 8 },
    { "169.254.0.0", 16 },  { "172.16.0.0", 12 },  { "192.0.0.0", 24 },     { "192.0.2.0", 24 },
    { "192.88.99.0", 24 },  { "192.168.0.0", 16 }, { "198.18.0.0", 15 },    { "198.51.100.0", 24 },
    { "203.0.113.0", 24 },  { "224.0.0.0", 3 },    { "168.63.129.16", 32 }, /* Azure's service for
                                                                               each virtual machine
                                                                             */
    { "0.0.0.0", 0, true }, { "2001::", 23 },      { "2001:db8::", 32 },    { "2002::", 16 },
    { "3fff::", 20 },       { "2000::", 3, true },
};

static bool is_public(const struct in6_addr *address)
{
    for (size_t i = 0; i < HUTCH_COUNT(ranges); i++) {
        struct in6_addr prefix;
        parse_address(ranges[i].prefix, &prefix);
        unsigned bits = ranges[i].bits + (strchr(ranges[i].prefix, ':') ? 0 : 96);
        unsigned bit = 0;
        while (bit < bits &&
               !((prefix.s6_addr[bit / 8] ^ address->s6_addr[bit / 8]) & 0x80U >> bit % 8))
            bit++;
        if (bit == bits)
            return ranges[i].is_public;
    }
    return false;
}

static bool may_be_ours(const struct in6_addr *address)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return true;
    bool found = false;
    struct in6_addr own;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
        found |= read_address(each->ifa_addr, &own) && is_same(&own, address);
    freeifaddrs(interfaces);
    return found;
}

bool policy_allows_address(char *const *rules, const struct sockaddr *address, unsigned port)
{
    struct in6_addr bytes;
    return read_address(address, &bytes) &&
           (is_listed(rules, NULL, &bytes, port) || (is_public(&bytes) && !may_be_ours(&bytes)));
}
