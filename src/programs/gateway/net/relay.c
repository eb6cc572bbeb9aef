#include "programs/gateway/net/relay.h"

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
        from->has_ended = true;
    }
    changed |= from->in.length != waiting;
    changed |= peer_send(to);
    if (from->has_ended && has_room)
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
    for (;;) {
        bool changed = advance(&up);
        changed |= advance(&down);
        if (takes_no_more(client) && takes_no_more(server))
            return;
        if (!changed)
            peer_wait(client, server, NO_DEADLINE);
    }
}
