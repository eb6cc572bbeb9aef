/* The head of a request to an HTTP proxy. Bytes in, values out. */
#pragma once

#include "base/buf.h"

enum { HEAD_MAX = 64 << 10 };

struct destination {
    char host[256]; /* in lower case, with no brackets and no final dot */
    unsigned port;
};

/* HOST, HOST:PORT or the same with [IPV6]. It leaves the port if there is none. */
bool destination_parse(const char *text, size_t length, struct destination *out);

struct request {
    struct destination to;
    bool is_tunnel;
    struct hutch__buf onward; /* what the server is sent first */
};

enum request_state { REQUEST_INCOMPLETE, REQUEST_MALFORMED, REQUEST_WHOLE };

/* A plain request is rewritten for its server, and to be the last on its connection. */
enum request_state request_parse(const char *bytes, size_t length, struct request *out);
