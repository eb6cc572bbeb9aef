#include "programs/gateway/net/peer.h"

#include <limits.h>
#include <openssl/err.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/poll.h"

enum { READ_BYTES = 64 << 10, DRAIN_MS = 5000, HANG_UP_CHECK_MS = 1000 };

struct peer peer_of_socket(int fd)
{
    if (fd >= 0)
        hutch__set_nonblocking(fd);
    return (struct peer){ .fd = fd, .end_marker = -1 };
}

void peer_clear(struct peer *peer)
{
    SSL_free(peer->tls);
    hutch__close(&peer->fd);
    hutch__buf_clear(&peer->in);
    hutch__buf_clear(&peer->out);
    *peer = peer_of_socket(-1);
}

static bool wants_input(const struct peer *peer)
{
    return peer->fd >= 0 && !peer->has_ended && peer->in.length < PEER_QUEUE_BYTES;
}

/* These two behave as read() and write() do. */
static ssize_t read_tls(struct peer *peer, char *room, int size)
{
    ERR_clear_error();
    int got = SSL_read(peer->tls, room, size);
    int error = SSL_get_error(peer->tls, got);
    peer->receive_needs_room = error == SSL_ERROR_WANT_WRITE;
    if (got > 0 || error == SSL_ERROR_ZERO_RETURN)
        return got > 0 ? got : 0;
    errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : EIO;
    return -1;
}

static ssize_t write_tls(struct peer *peer)
{
    ERR_clear_error();
    int sent = SSL_write(peer->tls, peer->out.data, (int)HUTCH_MIN(peer->out.length, INT_MAX));
    int error = SSL_get_error(peer->tls, sent);
    peer->send_needs_input = error == SSL_ERROR_WANT_READ;
    if (sent > 0)
        return sent;
    errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : EIO;
    return -1;
}

/* TLS shows its own end, which may come before the marker. */
static bool has_ended_in_order(const struct peer *peer)
{
    char byte;
    return peer->end_marker < 0 || peer->tls || recv(peer->end_marker, &byte, 1, MSG_DONTWAIT) == 1;
}

bool peer_receive(struct peer *peer)
{
    bool changed = false;
    while (wants_input(peer)) {
        char *room = hutch__buf_reserve(&peer->in, READ_BYTES);
        ssize_t got = -1;
        if (room)
            got = peer->tls ? read_tls(peer, room, READ_BYTES) : read(peer->fd, room, READ_BYTES);
        if (room && got < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        changed = true;
        if (got > 0)
            hutch__buf_commit(&peer->in, (size_t)got);
        peer->has_ended = got <= 0;
        peer->was_cut = got < 0 || (got == 0 && !has_ended_in_order(peer));
    }
    return changed;
}

bool peer_send(struct peer *peer)
{
    size_t queued = peer->out.length;
    /* The queue lacks some bytes, so the rest must not go out as if it were whole. */
    peer->cannot_send = peer->cannot_send || peer->out.failed;
    while (peer->out.length && !peer->cannot_send) {
        ssize_t sent =
            peer->tls ? write_tls(peer) : write(peer->fd, peer->out.data, peer->out.length);
        if (sent < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (sent > 0)
            hutch__buf_consume(&peer->out, (size_t)sent);
        peer->cannot_send = sent <= 0;
    }
    if (peer->cannot_send)
        hutch__buf_consume(&peer->out, peer->out.length);
    return peer->out.length != queued;
}

void peer_shut(struct peer *peer)
{
    if (peer->is_shut || peer->cannot_send || peer->out.length)
        return;
    peer->is_shut = true;
    if (peer->tls && !peer->was_cut)
        SSL_shutdown(peer->tls);
    if (peer->end_marker >= 0)
        send(peer->end_marker, "", 1, MSG_DONTWAIT);
    shutdown(peer->fd, SHUT_WR);
}

void peer_cut(struct peer *peer)
{
    peer->cannot_send = true;
    if (peer->end_marker < 0)
        setsockopt(peer->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
                   sizeof(struct linger));
}

static struct pollfd events_for(const struct peer *peer)
{
    if (!peer)
        return (struct pollfd){ .fd = -1 };
    int events = 0;
    if (wants_input(peer))
        events |= peer->receive_needs_room ? POLLOUT : POLLIN;
    if (peer->out.length)
        events |= peer->send_needs_input ? POLLIN : POLLOUT;
    /* With no events, the poll() of Linux still tells when the peer has gone altogether. */
    bool may_go = peer->has_ended && !peer->cannot_send && !peer->is_shut;
    return (struct pollfd){ .fd = events || may_go ? peer->fd : -1, .events = (short)events };
}

static bool waits_only_for_hang_up(const struct pollfd *polled)
{
    return polled->fd >= 0 && !polled->events;
}

static void note_hang_up(struct peer *peer, const struct pollfd *polled)
{
    if (peer && waits_only_for_hang_up(polled) && hutch__has_lost_reader(peer->fd))
        peer->cannot_send = true;
}

bool peer_wait(struct peer *one, struct peer *other, uint64_t deadline_ms)
{
    uint64_t now = hutch__now_ms();
    if (now >= deadline_ms)
        return false;
    struct pollfd fds[] = { events_for(one), events_for(other) };
    bool needs_check = waits_only_for_hang_up(&fds[0]) || waits_only_for_hang_up(&fds[1]);
    uint64_t longest_wait_ms = needs_check ? HANG_UP_CHECK_MS : INT_MAX;
    poll(fds, HUTCH_COUNT(fds), (int)HUTCH_MIN(deadline_ms - now, longest_wait_ms));
    note_hang_up(one, &fds[0]);
    note_hang_up(other, &fds[1]);
    return true;
}

bool peer_await_bytes(struct peer *peer, size_t count, uint64_t deadline_ms)
{
    do {
        peer_send(peer);
        peer_receive(peer);
    } while (peer->in.length < count && !peer->has_ended && peer_wait(peer, NULL, deadline_ms));
    return peer->in.length >= count;
}

bool peer_flush(struct peer *peer)
{
    for (peer_send(peer); peer->out.length; peer_send(peer))
        if (!peer_receive(peer))
            peer_wait(peer, NULL, NO_DEADLINE);
    return !peer->cannot_send;
}

/* Closing a socket that has unread input resets the connection, and a client that is still
 * uploading would then lose the answer. So its input is read and dropped for a while. */
void peer_finish(struct peer *peer)
{
    uint64_t deadline_ms = NO_DEADLINE;
    while (!peer->cannot_send && hutch__now_ms() < deadline_ms) {
        bool changed = peer_send(peer);
        peer_shut(peer);
        if (peer->is_shut && deadline_ms == NO_DEADLINE)
            deadline_ms = hutch__now_ms() + DRAIN_MS;
        changed |= peer_receive(peer);
        hutch__buf_consume(&peer->in, peer->in.length);
        if (peer->is_shut && peer->has_ended)
            break;
        if (!changed)
            peer_wait(peer, NULL, deadline_ms);
    }
    peer_clear(peer);
}
