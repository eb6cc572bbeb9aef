#include "programs/gateway/net/relay.h"

#include "base/clock.h"

/* A pool may keep a socket open long after its server has closed, and the gateway has room for only
 * so many. So a client that is silent for this long after its server's end is dropped. */
enum { HALF_CLOSED_MS = 60000 };

struct direction {
    struct peer *from;
    struct peer *to;
    relay_filter *filter;
    void *context;
};

static bool copy_all(void *context, struct hutch__buf *in, struct hutch__buf *out)
{
    (void)context;
    if (out->length) {
        hutch__buf_append(out, in->data, in->length);
        hutch__buf_consume(in, in->length);
    } else {
        struct hutch__buf empty = *out;
        *out = *in;
        *in = empty;
    }
    return true;
}

/* Returns whether anything has changed. */
static bool advance(const struct direction *direction)
{
    struct peer *from = direction->from;
    struct peer *to = direction->to;
    bool changed = peer_receive(from);
    size_t waiting = from->in.length;
    bool has_room = to->out.length < PEER_QUEUE_BYTES;
    if (waiting && has_room && !direction->filter(direction->context, &from->in, &to->out)) {
        hutch__buf_consume(&from->in, from->in.length);
        from->has_ended = from->was_cut = true;
    }
    changed |= from->in.length != waiting;
    changed |= peer_send(to);
    if (!from->has_ended || !has_room || to->out.length)
        return changed;
    /* Some protocols have no other way to tell data that was cut short from data that is whole. */
    if (from->was_cut)
        peer_cut(to);
    else
        peer_shut(to);
    return changed;
}

/* Whatever such a peer has sent before is still delivered to the other. */
static bool takes_no_more(const struct peer *peer)
{
    return peer->is_shut || peer->cannot_send || peer->was_cut;
}

void relay_run(struct peer *client, struct peer *server, relay_filter *filter, void *context)
{
    const struct direction up = { client, server, copy_all, NULL };
    const struct direction down = { server, client, filter ? filter : copy_all, context };
    uint64_t deadline_ms = NO_DEADLINE;
    for (;;) {
        bool changed = advance(&up);
        changed |= advance(&down);
        if (takes_no_more(client) && takes_no_more(server))
            return;
        if (changed)
            deadline_ms = client->is_shut ? hutch__now_ms() + HALF_CLOSED_MS : NO_DEADLINE;
        else if (!peer_wait(client, server, server->out.length ? NO_DEADLINE : deadline_ms))
            return;
    }
}
