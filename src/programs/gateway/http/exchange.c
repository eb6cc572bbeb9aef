#include "programs/gateway/http/exchange.h"

#include "base/clock.h"
#include "programs/gateway/http/request.h"

enum { STATUS_SWITCHING_PROTOCOLS = 101 };
/* A server that pauses this long in the middle of a word may be waiting for the client. */
enum { HOLD_BACK_MS = 1000 };

struct progress {
    const struct exchange *exchange;
    struct response response;
    struct refusal *refusal;
    bool server_has_spoken;
    uint64_t last_heard_ms;
    bool changed; /* in the current round */
};

static void progress_clear(struct progress *progress)
{
    response_clear(&progress->response);
}

static void begin_response(struct progress *progress)
{
    const llhttp_t *request = &progress->exchange->request->parser;
    response_clear(&progress->response);
    progress->response.scrubber = progress->exchange->scrubber;
    progress->response.client_reads_chunks = request->http_minor > 0;
    reader_begin_response(&progress->response.reader, request->method == HTTP_HEAD);
}

static bool pass_request(struct progress *progress)
{
    struct peer *client = progress->exchange->client;
    struct peer *server = progress->exchange->server;
    struct reader *request = progress->exchange->request;
    progress->changed |= peer_send(server);
    progress->changed |= peer_receive(client);
    if (!request->is_complete && client->in.length && server->out.length < PEER_QUEUE_BYTES) {
        progress->changed = true;
        if (!reader_feed(request, &client->in, progress->refusal))
            return false;
        request_write_body(request, &server->out);
    }
    /* This is how a server learns that nobody listens to its stream any more. */
    if (client->has_ended && !client->in.length)
        peer_shut(server);
    return true;
}

static bool is_interim(const struct reader *response)
{
    int status = response->parser.status_code;
    return status / 100 == 1 && status != STATUS_SWITCHING_PROTOCOLS;
}

static bool pass_response(struct progress *progress)
{
    struct peer *client = progress->exchange->client;
    struct peer *server = progress->exchange->server;
    struct reader *reader = &progress->response.reader;
    progress->changed |= peer_receive(server);
    if (!reader->is_complete && client->out.length < PEER_QUEUE_BYTES &&
        (server->in.length || server->has_ended)) {
        bool is_last = !server->in.length;
        progress->changed = true;
        progress->server_has_spoken |= !is_last;
        progress->last_heard_ms = hutch__now_ms();
        if (!reader_feed(reader, &server->in, progress->refusal))
            return false;
        if (is_last && !server->was_cut)
            reader_end_input(reader);
        if (is_last && !reader->is_complete)
            return refuse(progress->refusal, STATUS_BAD_GATEWAY,
                          "it closed the connection before its reply was complete");
        response_write(&progress->response, &client->out);
        if (reader->is_complete && is_interim(reader))
            begin_response(progress);
    }
    progress->changed |= peer_send(client);
    return true;
}

static enum exchange_end end_after_fault(const struct progress *progress)
{
    const struct exchange *exchange = progress->exchange;
    /* An orderly close would tell this client that it has the whole body. */
    if (progress->response.framing == BODY_UNTIL_CLOSE && peer_flush(exchange->client))
        peer_cut(exchange->client);
    /* A server may close a kept connection just as a request sets out. Clients know that race, and
     * try again if they see the same. A client that has left needs no answer either. */
    bool lost_race = exchange->reuses_connection && !progress->server_has_spoken;
    if (progress->refusal->status == STATUS_BAD_GATEWAY &&
        (lost_race || exchange->server->is_shut)) {
        progress->refusal->status = 0;
        return EXCHANGE_ENDS_CONNECTION;
    }
    return progress->response.has_begun ? EXCHANGE_ENDS_CONNECTION : EXCHANGE_REFUSED;
}

static void wait_for_change(struct progress *progress)
{
    const struct exchange *exchange = progress->exchange;
    bool holds_back = exchange->scrubber->held.length && !exchange->server->in.length;
    if (!peer_wait(exchange->client, exchange->server,
                   holds_back ? progress->last_heard_ms + HOLD_BACK_MS : NO_DEADLINE))
        response_release_held(&progress->response, &exchange->client->out);
}

static enum exchange_end end_after_response(const struct progress *progress)
{
    const struct exchange *exchange = progress->exchange;
    const struct response *response = &progress->response;
    if (response->reader.parser.status_code == STATUS_SWITCHING_PROTOCOLS)
        return exchange->request->parser.upgrade ? EXCHANGE_SWITCHES_PROTOCOL
                                                 : EXCHANGE_ENDS_CONNECTION;
    if (!exchange->request->is_complete || exchange->server->out.length ||
        !llhttp_should_keep_alive(&response->reader.parser))
        peer_clear(exchange->server);
    /* The client has seen the server's Connection header, and closes when that asks it to. */
    bool goes_on = exchange->request->is_complete && response->client_reads_chunks &&
                   llhttp_should_keep_alive(&exchange->request->parser);
    return goes_on ? EXCHANGE_KEEPS_CONNECTION : EXCHANGE_ENDS_CONNECTION;
}

/* A server may answer early and still read the rest of the request. */
static bool is_request_under_way(const struct exchange *exchange)
{
    const struct peer *server = exchange->server;
    return (!exchange->request->is_complete || server->out.length) && !server->has_ended &&
           !server->cannot_send && !server->is_shut;
}

enum exchange_end exchange_run(const struct exchange *exchange, struct refusal *refusal)
{
    HUTCH_CLEANUP(progress_clear)
    struct progress progress = { .exchange = exchange, .refusal = refusal };
    begin_response(&progress);
    request_write_body(exchange->request, &exchange->server->out);
    for (;;) {
        progress.changed = false;
        if (!pass_request(&progress) || !pass_response(&progress))
            return end_after_fault(&progress);
        if (exchange->client->cannot_send || exchange->client->was_cut)
            return EXCHANGE_ENDS_CONNECTION;
        if (progress.response.reader.is_complete && !is_request_under_way(exchange))
            return end_after_response(&progress);
        if (!progress.changed)
            wait_for_change(&progress);
    }
}
