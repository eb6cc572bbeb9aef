/* The two TLS handshakes of a connection to a host that has a secret. Both block. */
#pragma once

#include "programs/gateway/net/peer.h"
#include "programs/gateway/refusal.h"

/* The first byte that a TLS client sends. */
enum { TLS_HANDSHAKE_RECORD = 0x16 };

/* Answers the client as `host`, with a certificate from the authority in `key_path`. What the
 * client has already sent is taken from its queue. */
bool tls_accept(struct peer *client, const char *key_path, const struct hutch__host *host,
                struct refusal *refusal);
/* Fails if the client's handshake asked for another name than that of `host`. */
bool tls_check_requested_name(const struct peer *client, const struct hutch__host *host,
                              struct refusal *refusal);
/* Succeeds only if this machine trusts the server's certificate for `host`. */
bool tls_connect(struct peer *server, const struct hutch__host *host, struct refusal *refusal);
/* Queues the alert that turns away a client whose handshake has not been read. */
void tls_deny(struct peer *client);
