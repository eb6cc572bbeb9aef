/* Passing one request to its server and the response back. Both flow at once, and neither is held
 * longer than it takes to read it. */
#pragma once

#include "programs/gateway/http/response.h"
#include "programs/gateway/net/peer.h"

enum exchange_end {
    EXCHANGE_KEEPS_CONNECTION, /* the client may send another request */
    EXCHANGE_ENDS_CONNECTION,
    EXCHANGE_SWITCHES_PROTOCOL,
    EXCHANGE_REFUSED, /* the client has had no response, and *refusal is the one to give it */
};

struct exchange {
    struct peer *client;
    struct peer *server; /* its queue already holds the request's head */
    struct reader *request;
    struct scrubber *scrubber;
    bool reuses_connection;
};

/* A fault that comes after the response has begun also sets *refusal, for the log. The server is
 * disconnected if it cannot take another request. */
enum exchange_end exchange_run(const struct exchange *exchange, struct refusal *refusal);
