#include "programs/gateway/worker/requests.h"

#include <string.h>

#include "programs/gateway/http/exchange.h"
#include "programs/gateway/http/websocket.h"
#include "programs/gateway/net/relay.h"
#include "programs/gateway/net/tls.h"
#include "programs/gateway/secrets/values.h"
#include "programs/gateway/upstream.h"
#include "programs/gateway/worker/log.h"

struct session {
    const struct policy *policy;
    struct peer *client;
    struct reader request;
    struct destination destination; /* of that request */
    struct refusal refusal;
    struct peer server;
    struct destination connected_to;
    const char *logged_secret; /* the last that the log has for this connection to the server */
};

static void session_clear(struct session *session)
{
    reader_clear(&session->request);
    peer_clear(&session->server);
}

void requests_refuse(const struct policy *policy, struct peer *client,
                     const struct hutch__host *host, const struct refusal *refusal)
{
    log_refused(policy, host, refusal);
    refusal_write_response(refusal, host, &client->out);
}

/* A server that closes or speaks between requests is of no more use. */
static bool drop_server_unless_idle(struct peer *server)
{
    peer_receive(server);
    bool is_spent =
        server->has_ended || server->in.length || server->cannot_send || server->is_shut;
    if (is_spent)
        peer_clear(server);
    return is_spent;
}

static bool read_head(struct session *session)
{
    struct peer *client = session->client;
    reader_begin_request(&session->request);
    bool has_begun = false;
    for (;;) {
        peer_send(client);
        peer_receive(client);
        has_begun |= client->in.length > 0;
        /* An idle client is told, so that its pool does not hold the connection for ever. */
        if (drop_server_unless_idle(&session->server) && !has_begun)
            return false;
        /* A client that sends requests and reads no responses must not fill the memory. */
        bool has_room = client->out.length < PEER_QUEUE_BYTES;
        bool has_input = has_room && client->in.length;
        if (has_input && !reader_feed(&session->request, &client->in, &session->refusal))
            return false;
        if (session->request.has_head)
            return true;
        if (client->cannot_send || (client->has_ended && !client->in.length))
            return false;
        if (!has_input)
            peer_wait(client, &session->server, NO_DEADLINE);
    }
}

static bool is_connected_to(const struct session *session, const struct destination *wanted)
{
    const struct destination *current = &session->connected_to;
    return session->server.fd >= 0 && current->is_encrypted == wanted->is_encrypted &&
           current->host.port == wanted->host.port &&
           strcmp(current->host.name, wanted->host.name) == 0;
}

static bool connect_server(struct session *session)
{
    const struct destination *wanted = &session->destination;
    peer_clear(&session->server);
    session->connected_to = *wanted;
    session->logged_secret = NULL;
    enum upstream_use use = wanted->is_encrypted ? UPSTREAM_TUNNEL : UPSTREAM_PLAIN_HTTP;
    return upstream_connect(session->policy, &wanted->host, use, &session->server,
                            &session->refusal) &&
           (!wanted->is_encrypted ||
            tls_connect(&session->server, &wanted->host, &session->refusal));
}

static void log_request(struct session *session, const struct swap *swap, bool is_first)
{
    if (!is_first && !swap->missed_header &&
        (!swap->sent_secret || swap->sent_secret == session->logged_secret))
        return;
    session->logged_secret = swap->sent_secret;
    HUTCH_AUTO_BUF struct hutch__buf detail = { 0 };
    if (swap->sent_secret)
        hutch__buf_printf(&detail, " with the secret %s", swap->sent_secret);
    else if (swap->missed_header)
        hutch__buf_printf(
            &detail, " with a placeholder in %.128s, where it is swapped only with --secret-header",
            swap->missed_header);
    else if (!swap->is_encrypted && policy_has_secret_for(session->policy, swap->host))
        hutch__buf_printf(&detail, " over plain HTTP, with no secret");
    log_allowed(session->policy, swap->host, hutch__buf_text(&detail));
}

static enum exchange_end serve_request(struct session *session)
{
    json_auto_t *values = values_get();
    HUTCH_CLEANUP(scrubber_clear) struct scrubber scrubber = { 0 };
    struct swap swap = { .policy = session->policy,
                         .host = &session->destination.host,
                         .is_encrypted = session->destination.is_encrypted,
                         .values = values,
                         .scrubber = &scrubber };
    swap_begin(&swap);
    struct exchange exchange = { .client = session->client,
                                 .server = &session->server,
                                 .request = &session->request,
                                 .scrubber = &scrubber,
                                 .reuses_connection =
                                     is_connected_to(session, &session->destination) };
    if ((!exchange.reuses_connection && !connect_server(session)) ||
        !request_write_head(&session->request, &swap, &session->server.out, &session->refusal))
        return EXCHANGE_REFUSED;
    log_request(session, &swap, !exchange.reuses_connection);

    enum exchange_end end = exchange_run(&exchange, &session->refusal);
    if (end == EXCHANGE_SWITCHES_PROTOCOL)
        relay_run(session->client, &session->server, scrubber.rule_count ? websocket_scrub : NULL,
                  &(struct websocket){ .scrubber = &scrubber });
    return end;
}

bool requests_serve(const struct policy *policy, struct peer *client,
                    const struct destination *tunnel, struct hutch__host *wanted)
{
    HUTCH_CLEANUP(session_clear)
    struct session session = { .policy = policy, .client = client, .server = peer_of_socket(-1) };
    enum exchange_end end = EXCHANGE_KEEPS_CONNECTION;
    while (end == EXCHANGE_KEEPS_CONNECTION) {
        session.destination = tunnel ? *tunnel : (struct destination){ 0 };
        if (!read_head(&session) ||
            !request_find_destination(&session.request, policy, tunnel, &session.destination,
                                      &session.refusal)) {
            end = session.refusal.status ? EXCHANGE_REFUSED : EXCHANGE_ENDS_CONNECTION;
        } else if (session.request.parser.method == HTTP_CONNECT) {
            *wanted = session.destination.host;
            return true;
        } else {
            end = serve_request(&session);
        }
    }
    if (end == EXCHANGE_REFUSED)
        requests_refuse(policy, client, &session.destination.host, &session.refusal);
    else if (session.refusal.status)
        log_refused(policy, &session.destination.host, &session.refusal);
    return false;
}
