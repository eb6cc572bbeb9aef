/* Why the gateway does not serve a request, in words for whoever reads the client's output. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/net/host.h"

enum {
    STATUS_BAD_REQUEST = 400,
    STATUS_FORBIDDEN = 403,
    STATUS_MISDIRECTED = 421,
    STATUS_HEAD_TOO_LARGE = 431,
    STATUS_BAD_GATEWAY = 502,
};

struct refusal {
    int status; /* 0 while nothing is refused */
    char cause[640];
};

/* Fills *out, and returns false. The cause goes into a status line and the log, so any byte that is
 * not printable ASCII is replaced. */
bool refuse(struct refusal *out, int status, const char *format, ...) HUTCH_PRINTF(3, 4);
/* Appends a line without its end, such as "refused example.com port 22: it is not in allowHosts".
 * `host` has no name if the request named none. */
void refusal_describe(const struct refusal *refusal, const struct hutch__host *host,
                      struct hutch__buf *out);
void refusal_write_response(const struct refusal *refusal, const struct hutch__host *host,
                            struct hutch__buf *out);
