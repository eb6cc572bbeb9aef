/* One end of what the gateway joins: a socket, perhaps with TLS, and a queue in each direction.
 * Only the functions that say so block. */
#pragma once

#include <openssl/ssl.h>
#include <stdint.h>

#include "base/buf.h"

/* Nothing more is read for a queue that holds this much. That is what bounds a connection's memory.
 */
enum { PEER_QUEUE_BYTES = 128 << 10 };

struct peer {
    int fd;         /* -1 if it is not connected */
    int end_marker; /* see hutch__connection_relay(); it is -1 for TCP, and the peer does not own it
                     */
    SSL *tls;
    struct hutch__buf in;
    struct hutch__buf out;
    bool has_ended;   /* nothing more will arrive */
    bool was_cut;     /* it ended with an error */
    bool cannot_send; /* whatever is put in `out` is dropped */
    bool is_shut;     /* it has been told that nothing more will come */
    /* TLS may have to write before it can read, and the reverse. */
    bool receive_needs_room;
    bool send_needs_input;
};

/* Takes ownership of `fd`, which may be -1. */
struct peer peer_of_socket(int fd);
/* Closes it at once. The result is a peer that is not connected. */
void peer_clear(struct peer *peer);
#define AUTO_PEER HUTCH_CLEANUP(peer_clear) struct peer

/* These two return whether anything has changed. */
bool peer_receive(struct peer *peer);
bool peer_send(struct peer *peer);
/* Ends the direction towards the peer, once `out` is empty. */
void peer_shut(struct peer *peer);
/* Sends it nothing more, and makes it see a reset when it is closed. */
void peer_cut(struct peer *peer);

/* Blocks until one of them can send what it has queued, or can receive while `in` has room. `other`
 * may be NULL. Returns false at the deadline, which is on the clock of hutch__now_ms(). */
bool peer_wait(struct peer *one, struct peer *other, uint64_t deadline_ms);
#define NO_DEADLINE UINT64_MAX
/* Blocks until `in` holds that many bytes. */
bool peer_await_bytes(struct peer *peer, size_t count, uint64_t deadline_ms);
/* Blocks until `out` is empty. Returns false if it was dropped. */
bool peer_flush(struct peer *peer);
/* Delivers `out` and ends the connection in good order. It blocks. */
void peer_finish(struct peer *peer);
