/* Finding where a request goes, and writing it as its server is to get it. */
#pragma once

#include "programs/gateway/http/reader.h"
#include "programs/gateway/secrets/swap.h"

struct destination {
    struct hutch__host host; /* it has no name until one is known */
    bool is_encrypted;
};

/* `tunnel` is where the connection itself leads, or NULL if the client talks to a proxy. */
bool request_find_destination(const struct reader *request, const struct policy *policy,
                              const struct destination *tunnel, struct destination *out,
                              struct refusal *refusal);
/* The request must have passed request_find_destination(). Nothing is appended if this fails. */
bool request_write_head(const struct reader *request, struct swap *swap, struct hutch__buf *out,
                        struct refusal *refusal);
/* Takes what has arrived of the body. It must not be called again once the request is complete. */
void request_write_body(struct reader *request, struct hutch__buf *out);
