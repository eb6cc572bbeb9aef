#include "programs/gateway/worker/connection.h"

#include <string.h>

#include "base/clock.h"
#include "programs/gateway/names.h"
#include "programs/gateway/net/relay.h"
#include "programs/gateway/net/tls.h"
#include "programs/gateway/upstream.h"
#include "programs/gateway/worker/log.h"
#include "programs/gateway/worker/requests.h"
#include "wire/requests.h"

#define TUNNEL_IS_OPEN "HTTP/1.1 200 Connected\r\n\r\n"

enum { ADDRESS_BYTES = 4, HTTP_PORT = 80 };
/* In some protocols the server speaks first, so a refusal waits no longer than this for a client.
 */
enum { FIRST_WORD_MS = 100 };

/* The client's handshake comes before the server's, so that whatever goes wrong with the server can
 * be told to the client in words. */
static void serve_secret_host(const struct policy *policy, struct peer *client,
                              const struct hutch__host *host)
{
    if (!peer_flush(client) || !peer_await_bytes(client, 1, NO_DEADLINE))
        return;
    struct destination tunnel = { .host = *host,
                                  .is_encrypted = client->in.data[0] == TLS_HANDSHAKE_RECORD };
    struct refusal refusal = { 0 };
    if (tunnel.is_encrypted && !tls_accept(client, policy->key_path, host, &refusal)) {
        if (client->tls)
            tls_check_requested_name(client, host, &refusal);
        log_refused(policy, host, &refusal);
        client->cannot_send = true;
    } else if (tunnel.is_encrypted && !tls_check_requested_name(client, host, &refusal)) {
        requests_refuse(policy, client, host, &refusal);
    } else {
        requests_serve(policy, client, &tunnel, NULL);
    }
}

/* `greeting` goes to the client once the way is open. */
static bool serve_tunnel(const struct policy *policy, struct peer *client,
                         const struct hutch__host *host, const char *greeting,
                         struct refusal *refusal)
{
    if (policy_has_secret_for(policy, host) && policy_allows_host(policy, host)) {
        hutch__buf_printf(&client->out, "%s", greeting);
        serve_secret_host(policy, client, host);
        return true;
    }
    AUTO_PEER server = peer_of_socket(-1);
    if (!upstream_connect(policy, host, UPSTREAM_TUNNEL, &server, refusal))
        return false;
    log_allowed(policy, host, "");
    hutch__buf_printf(&client->out, "%s", greeting);
    relay_run(client, &server, NULL, NULL);
    return true;
}

void connection_serve_proxy(const struct policy *policy, struct peer *client)
{
    struct hutch__host host;
    struct refusal refusal = { 0 };
    if (requests_serve(policy, client, NULL, &host) &&
        !serve_tunnel(policy, client, &host, TUNNEL_IS_OPEN, &refusal))
        requests_refuse(policy, client, &host, &refusal);
}

static bool looks_like_http(const char *text)
{
    size_t method_length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return method_length && strncmp(text + method_length, " /", 2) == 0;
}

/* Refuses in the client's own protocol if that is TLS or HTTP. Any other just sees the end. */
static void refuse_captured(const struct policy *policy, struct peer *client,
                            const struct hutch__host *host, const struct refusal *refusal)
{
    log_refused(policy, host, refusal);
    if (!peer_await_bytes(client, 1, hutch__now_ms() + FIRST_WORD_MS))
        return;
    if (client->in.data[0] == TLS_HANDSHAKE_RECORD)
        tls_deny(client);
    else if (looks_like_http(hutch__buf_text(&client->in)))
        refusal_write_response(refusal, host, &client->out);
}

void connection_serve_captured(const struct policy *policy, struct peer *client)
{
    if (!peer_await_bytes(client, HUTCH_CAPTURED_HEADER_SIZE, NO_DEADLINE))
        return;
    const uint8_t *dialled = (const uint8_t *)client->in.data;
    struct hutch__range address = { .bits = 8 * ADDRESS_BYTES };
    memcpy(address.bytes, dialled, ADDRESS_BYTES);
    unsigned port = (unsigned)dialled[ADDRESS_BYTES] << 8 | dialled[ADDRESS_BYTES + 1];
    hutch__buf_consume(&client->in, HUTCH_CAPTURED_HEADER_SIZE);

    struct hutch__host host = names_find(policy, &address, port);
    struct refusal refusal = { 0 };
    /* Most proxies open no tunnel to port 80, and want the requests themselves. */
    if (port == HTTP_PORT && upstream_has_proxy(&host, UPSTREAM_PLAIN_HTTP))
        requests_serve(policy, client, &(struct destination){ .host = host }, NULL);
    else if (!serve_tunnel(policy, client, &host, "", &refusal))
        refuse_captured(policy, client, &host, &refusal);
}
