#include "base/net/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAPPED_PREFIX_BITS = 96 };

static struct hutch__range without_ipv4_mapping(struct hutch__range range)
{
    static const struct hutch__range mapped = { .is_ipv6 = true,
                                                .bits = MAPPED_PREFIX_BITS,
                                                .bytes = { [10] = 0xff, 0xff } };
    if (!hutch__range_contains(&mapped, &range))
        return range;
    struct hutch__range ipv4 = { .bits = range.bits - MAPPED_PREFIX_BITS };
    memcpy(ipv4.bytes, range.bytes + MAPPED_PREFIX_BITS / 8, 4);
    return ipv4;
}

bool hutch__range_parse(const char *text, size_t length, struct hutch__range *out)
{
    struct hutch__range_text copy = { "" };
    if (length >= sizeof(copy.text) || memchr(text, '\0', length))
        return false;
    memcpy(copy.text, text, length);
    char *bits = copy.text;
    const char *address = strsep(&bits, "/");
    struct hutch__range range = { .is_ipv6 = strchr(address, ':') != NULL };
    if (inet_pton(range.is_ipv6 ? AF_INET6 : AF_INET, address, range.bytes) != 1)
        return false;
    unsigned long count = hutch__address_bits(&range);
    if (bits && (!*bits || bits[strspn(bits, "0123456789")]))
        return false;
    if (bits)
        count = strtoul(bits, NULL, 10);
    if (count > hutch__address_bits(&range))
        return false;
    *out = without_ipv4_mapping(hutch__range_prefix(range, (unsigned)count));
    return true;
}

bool hutch__range_of_socket_address(const struct sockaddr *address, struct hutch__range *out)
{
    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
        return false;
    struct hutch__range range = { .is_ipv6 = address->sa_family == AF_INET6 };
    range.bits = hutch__address_bits(&range);
    if (range.is_ipv6)
        memcpy(range.bytes, &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
    else
        memcpy(range.bytes, &((const struct sockaddr_in *)address)->sin_addr, 4);
    *out = without_ipv4_mapping(range);
    return true;
}

struct hutch__range hutch__range_prefix(struct hutch__range range, unsigned bits)
{
    range.bits = bits;
    for (unsigned bit = bits; bit < 8 * sizeof(range.bytes); bit++)
        range.bytes[bit / 8] &= (uint8_t) ~(0x80U >> (bit % 8));
    return range;
}

bool hutch__range_contains(const struct hutch__range *outer, const struct hutch__range *inner)
{
    if (outer->is_ipv6 != inner->is_ipv6 || inner->bits < outer->bits)
        return false;
    struct hutch__range widened = hutch__range_prefix(*inner, outer->bits);
    return memcmp(widened.bytes, outer->bytes, sizeof(widened.bytes)) == 0;
}

struct hutch__range_text hutch__address_text(const struct hutch__range *range)
{
    struct hutch__range_text result = { "" };
    inet_ntop(range->is_ipv6 ? AF_INET6 : AF_INET, range->bytes, result.text, INET6_ADDRSTRLEN);
    return result;
}

struct hutch__range_text hutch__range_text(const struct hutch__range *range)
{
    struct hutch__range_text result = hutch__address_text(range);
    size_t length = strlen(result.text);
    snprintf(result.text + length, sizeof(result.text) - length, "/%u", range->bits);
    return result;
}

bool hutch__range_is_loopback(const struct hutch__range *range)
{
    static const struct hutch__range ipv4 = { .bits = 8, .bytes = { 127 } };
    static const struct hutch__range ipv6 = { .is_ipv6 = true, .bits = 128, .bytes = { [15] = 1 } };
    return hutch__range_contains(&ipv4, range) || hutch__range_contains(&ipv6, range);
}

bool hutch__next_name_server(const char **text, struct hutch__range *out)
{
    static const char keyword[] = "nameserver";
    while (**text) {
        const char *line = *text + strspn(*text, " \t\r\n");
        *text = line + strcspn(line, "\r\n");
        if (strncmp(line, keyword, strlen(keyword)) != 0)
            continue;
        const char *address = line + strlen(keyword);
        address += strspn(address, " \t");
        /* A link-local address has its interface after a '%'. */
        if (hutch__range_parse(address, strcspn(address, " \t\r\n%#;/"), out))
            return true;
    }
    return false;
}
