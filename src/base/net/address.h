/* IP addresses and ranges of them. The guest uses this file too. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* The addresses whose first `bits` bits equal those of `bytes`. A single address is a range too. */
struct hutch__range {
    bool is_ipv6;
    unsigned bits;
    uint8_t bytes[16]; /* an IPv4 address has the first four; all bits after `bits` are zero */
};

struct hutch__range_text {
    char text[INET6_ADDRSTRLEN + sizeof("/128")];
};

/* Reads ADDRESS or ADDRESS/BITS. An IPv4-mapped IPv6 address becomes the IPv4 address. */
bool hutch__range_parse(const char *text, size_t length, struct hutch__range *out);
/* Returns false unless `address`, which may be NULL, is an IPv4 or IPv6 address. */
bool hutch__range_of_socket_address(const struct sockaddr *address, struct hutch__range *out);
/* Widens a range to its first `bits` bits. */
struct hutch__range hutch__range_prefix(struct hutch__range range, unsigned bits);
bool hutch__range_contains(const struct hutch__range *outer, const struct hutch__range *inner);
/* Gives ADDRESS/BITS. */
struct hutch__range_text hutch__range_text(const struct hutch__range *range);
/* Gives the range's first address alone. */
struct hutch__range_text hutch__address_text(const struct hutch__range *range);
bool hutch__range_is_loopback(const struct hutch__range *range);

static inline unsigned hutch__address_bits(const struct hutch__range *range)
{
    return range->is_ipv6 ? 128 : 32;
}

static inline bool hutch__range_is_one_address(const struct hutch__range *range)
{
    return range->bits == hutch__address_bits(range);
}

/* Reads the next name server out of the text of a resolv.conf, and moves *text past it. */
bool hutch__next_name_server(const char **text, struct hutch__range *out);
