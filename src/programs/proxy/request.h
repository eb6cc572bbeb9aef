/* Parsing the head of a request to an HTTP proxy, which is its request line and its headers. The
 * functions here do no I/O. */
#pragma once

#include "base/buf.h"

enum { HEAD_MAX = 64 << 10 };

struct destination {
    char host[256]; /* in lower case, with no brackets and no final dot */
    unsigned port;
};

/* Reads HOST or HOST:PORT, where HOST may be an IPv6 address in brackets. Without a port, out->port
 * stays as it is. */
bool destination_parse(const char *text, size_t length, struct destination *out);

struct request {
    struct destination to;
    bool is_tunnel; /* the method is CONNECT */
    /* the rewritten head, unless it is a tunnel, and then any bytes that followed the head */
    struct hutch__buf for_server;
};

enum request_state { REQUEST_INCOMPLETE, REQUEST_MALFORMED, REQUEST_COMPLETE };

/* A request that is not a CONNECT is rewritten for its server, with `Connection: close`. */
enum request_state request_parse(const char *bytes, size_t length, struct request *out);
