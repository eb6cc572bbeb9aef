/* Hosts as the options `allowHosts` and `secrets` and HTTP requests name them. */
#pragma once

#include "base/net/address.h"

enum { HUTCH_HOST_NAME_SIZE = 256 };

/* One host, or a set of hosts if it has a wildcard or a range. */
struct hutch__host {
    /* In lower case, with no brackets, no "*." and no final dot. For an address or a range, this is
     * the usual spelling of its first address. */
    char name[HUTCH_HOST_NAME_SIZE];
    bool is_wildcard; /* it stands for every name below `name` */
    bool is_address;
    struct hutch__range range; /* set only if `is_address` is */
    unsigned port;             /* 0 if none was given */
};

/* Reads NAME, ADDRESS or [IPV6_ADDRESS], with an optional :PORT. */
bool hutch__host_parse(const char *text, size_t length, struct hutch__host *out);
/* The same, but it also reads *.NAME, ADDRESS/BITS and [IPV6_ADDRESS]/BITS. */
bool hutch__host_pattern_parse(const char *text, size_t length, struct hutch__host *out);
struct hutch__host hutch__host_of_address(const struct hutch__range *address, unsigned port);

/* Whether it is "localhost" or a loopback address. */
bool hutch__host_is_loopback(const struct hutch__host *host);
/* Whether `host` is one of those that `pattern` stands for. The ports are not compared. The name
 * "localhost" and the addresses 127.0.0.1 and ::1 count as one host. */
bool hutch__host_matches(const struct hutch__host *pattern, const struct hutch__host *host);
/* Whether an entry of `allowHosts` allows that host on its port. An entry without a port allows 80
 * and 443. */
bool hutch__host_is_listed(const struct hutch__host *entries, size_t count,
                           const struct hutch__host *host);
