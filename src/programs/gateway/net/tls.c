#include "programs/gateway/net/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "programs/gateway/secrets/authority.h"
#include "programs/gateway/secrets/trust_files.h"

enum { HANDSHAKE_MS = 30000, READ_AHEAD_BYTES = 64 << 10 };

/* The gateway reads HTTP/1.1 only. This is the protocol list in ALPN's form. */
static const unsigned char protocols[] = "\x08http/1.1";

/* These are made on first use, since most gateways never open TLS. A failure is tried again. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct authority authority;
static EVP_PKEY *server_key;
static SSL_CTX *accepting_context;
static SSL_CTX *connecting_context;

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* Many programs close without a goodbye, and most clients accept that too. */
    SSL_CTX_set_options(context,
                        SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

static int choose_protocol(SSL *tls, const unsigned char **out, unsigned char *out_length,
                           const unsigned char *offered, unsigned offered_length, void *context)
{
    (void)tls;
    (void)context;
    int outcome = SSL_select_next_proto((unsigned char **)out, out_length, protocols,
                                        sizeof(protocols) - 1, offered, offered_length);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static SSL_CTX *get_accepting_context(const char *key_path)
{
    pthread_mutex_lock(&mutex);
    if (!server_key)
        server_key = EVP_EC_gen("P-256");
    if (!accepting_context && server_key && authority_load(key_path, &authority)) {
        accepting_context = new_context(TLS_server_method());
        if (accepting_context) {
            SSL_CTX_set_alpn_select_cb(accepting_context, choose_protocol, NULL);
            /* BusyBox's wget takes only SHA-1 in a handshake. This side of the gateway is on no
             * network, and carries no secret. */
            SSL_CTX_set_security_level(accepting_context, 0);
            SSL_CTX_set1_sigalgs_list(accepting_context, "ECDSA+SHA256:ECDSA+SHA1");
        }
    }
    SSL_CTX *context = accepting_context;
    pthread_mutex_unlock(&mutex);
    return context;
}

static SSL_CTX *get_connecting_context(const char *roots)
{
    pthread_mutex_lock(&mutex);
    if (!connecting_context) {
        SSL_CTX *made = new_context(TLS_client_method());
        if (made && (!roots || SSL_CTX_load_verify_file(made, roots)) &&
            SSL_CTX_set_default_verify_dir(made))
            connecting_context = made;
        else
            SSL_CTX_free(made);
    }
    SSL_CTX *context = connecting_context;
    pthread_mutex_unlock(&mutex);
    return context;
}

/* Gives the peer a TLS layer, which first reads what is in the peer's queue. */
static bool add_tls(struct peer *peer, SSL_CTX *context)
{
    peer->tls = SSL_new(context);
    BIO *buffer = BIO_new(BIO_f_buffer());
    if (!peer->tls || !buffer || !SSL_set_fd(peer->tls, peer->fd)) {
        BIO_free(buffer);
        return false;
    }
    SSL_set0_rbio(peer->tls, buffer);
    BIO *socket = BIO_new_socket(peer->fd, BIO_NOCLOSE);
    BIO_push(buffer, socket);
    bool is_ready = socket && BIO_set_read_buffer_size(buffer, READ_AHEAD_BYTES) > 0 &&
                    BIO_set_buffer_read_data(buffer, (char *)hutch__buf_text(&peer->in),
                                             (long)peer->in.length) > 0;
    hutch__buf_consume(&peer->in, peer->in.length);
    peer->has_ended = false;
    return is_ready;
}

/* Returns NULL, or why the handshake failed. */
static const char *shake_hands(struct peer *peer)
{
    uint64_t deadline_ms = hutch__now_ms() + HANDSHAKE_MS;
    for (uint64_t now; (now = hutch__now_ms()) < deadline_ms;) {
        ERR_clear_error();
        int error = SSL_get_error(peer->tls, SSL_do_handshake(peer->tls));
        if (error == SSL_ERROR_NONE)
            return NULL;
        if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) {
            const char *reason = ERR_reason_error_string(ERR_get_error());
            return reason ? reason : "the connection was closed";
        }
        struct pollfd wanted = { .fd = peer->fd,
                                 .events = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT };
        poll(&wanted, 1, (int)(deadline_ms - now));
    }
    return "it took over 30 seconds";
}

bool tls_accept(struct peer *client, const char *key_path, const struct hutch__host *host,
                struct refusal *refusal)
{
    SSL_CTX *context = get_accepting_context(key_path);
    if (!context)
        return refuse(refusal, STATUS_BAD_GATEWAY,
                      "the gateway cannot read the sandbox's certificate authority in %s; stop the "
                      "sandbox and start it again",
                      key_path);
    X509 *certificate = authority_issue(&authority, host, server_key);
    bool is_ready = certificate && add_tls(client, context) &&
                    SSL_use_cert_and_key(client->tls, certificate, server_key, NULL, 1);
    X509_free(certificate);
    if (!is_ready)
        return refuse(refusal, STATUS_BAD_GATEWAY, "the gateway cannot make a certificate for it");
    SSL_set_accept_state(client->tls);
    const char *failure = shake_hands(client);
    return !failure || refuse(refusal, STATUS_BAD_REQUEST,
                              "the TLS handshake with the program in the sandbox failed (%s); the "
                              "program must trust the file that SSL_CERT_FILE names there",
                              failure);
}

bool tls_check_requested_name(const struct peer *client, const struct hutch__host *host,
                              struct refusal *refusal)
{
    const char *name = SSL_get_servername(client->tls, TLSEXT_NAMETYPE_host_name);
    struct hutch__host requested;
    if (!name || (hutch__host_parse(name, strlen(name), &requested) &&
                  hutch__host_matches(host, &requested)))
        return true;
    return refuse(refusal, STATUS_MISDIRECTED,
                  "the TLS handshake asks for %s; it must name the host that is connected to",
                  name);
}

static bool expect_host(SSL *tls, const struct hutch__host *host)
{
    SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
    if (host->is_address)
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host->name);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(tls, host->name) && SSL_set_tlsext_host_name(tls, host->name);
}

bool tls_connect(struct peer *server, const struct hutch__host *host, struct refusal *refusal)
{
    const char *roots = getenv("SSL_CERT_FILE") ? getenv("SSL_CERT_FILE") : system_roots_file();
    SSL_CTX *context = get_connecting_context(roots);
    if (!context)
        return refuse(refusal, STATUS_BAD_GATEWAY,
                      "the gateway finds no certificates in %s; on the host, mend that file or "
                      "SSL_CERT_FILE",
                      roots ? roots : "the trust store");
    if (!add_tls(server, context) || !expect_host(server->tls, host) ||
        SSL_set_alpn_protos(server->tls, protocols, sizeof(protocols) - 1) != 0)
        return refuse(refusal, STATUS_BAD_GATEWAY, "the gateway ran out of memory");
    SSL_set_connect_state(server->tls);
    const char *failure = shake_hands(server);
    long verdict = SSL_get_verify_result(server->tls);
    if (verdict != X509_V_OK)
        return refuse(
            refusal, STATUS_BAD_GATEWAY,
            "the host does not trust its certificate (%s); for a private authority, start "
            "the sandbox with SSL_CERT_FILE set on the host",
            X509_verify_cert_error_string(verdict));
    return !failure ||
           refuse(refusal, STATUS_BAD_GATEWAY, "its TLS handshake failed (%s)", failure);
}

void tls_deny(struct peer *client)
{
    static const unsigned char alert[] = { SSL3_RT_ALERT,       3, 3, 0, 2, SSL3_AL_FATAL,
                                           SSL_AD_ACCESS_DENIED };
    hutch__buf_append(&client->out, alert, sizeof(alert));
}
