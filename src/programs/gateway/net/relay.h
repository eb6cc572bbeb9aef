/* Passing bytes between two peers until both directions have ended. */
#pragma once

#include "programs/gateway/net/peer.h"

/* Moves what it can from `in` to `out`. Returning false ends the connection. */
typedef bool relay_filter(void *context, struct hutch__buf *in, struct hutch__buf *out);

/* What the server sends goes through `filter`, unless that is NULL. */
void relay_run(struct peer *client, struct peer *server, relay_filter *filter, void *context);
