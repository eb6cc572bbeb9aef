#include "link/connection.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/sized.h"

/* No event tells a stream that its last bytes have been written to the link's socket, so
 * hutch_connection_write() checks for that at this interval. */
enum { FLUSH_POLL_MS = 2 };

struct hutch_connection {
    struct hutch__link *link; /* This is NULL unless `exchange` holds an exchange to be cleared. */
    struct hutch__request request;
    struct hutch__exchange exchange;
    /* The caller has not read these bytes yet. They never exceed HUTCH_RECEIVE_WINDOW, because the
     * guest gets credit only for bytes that the caller has read. */
    struct hutch__buf received;
    bool ended;
    hutch_error *failure; /* This is set if the connection ended with an error. */
};

static int buffer_received_data(void *context, enum hutch__channel channel, const char *bytes,
                                size_t length, hutch_error **err)
{
    hutch_connection *connection = context;
    if (channel != HUTCH_CHANNEL_STDOUT)
        return hutch__fail_bad_answer(err);
    hutch__buf_append(&connection->received, bytes, length);
    return connection->received.failed ? hutch__fail_memory(err) : 0;
}

static void release_link(hutch_connection *connection)
{
    if (connection->link)
        hutch__exchange_clear(&connection->exchange);
    hutch__link_free(HUTCH_TAKE(connection->link));
}

static void advance_exchange(hutch_connection *connection)
{
    int r = hutch__exchange_send(&connection->exchange, &connection->failure);
    connection->ended =
        r < 0 || hutch__exchange_wait(&connection->exchange, UINT64_MAX, &connection->failure) != 0;
}

static int report_failure(const hutch_connection *connection, hutch_error **err)
{
    if (!connection->failure)
        return 0;
    return hutch__error_copy(err, connection->failure);
}

int hutch__connection_dial(struct hutch__link *link, struct hutch__request *request,
                           hutch_error **err)
{
    hutch_connection *connection = request->context;
    release_link(connection);
    hutch__error_clear(&connection->failure);
    connection->link = hutch__link_share(link);
    hutch__exchange_init(&connection->exchange, link, request);
    do
        advance_exchange(connection);
    while (!connection->ended && !connection->exchange.accepted);
    if (connection->exchange.accepted)
        return 0;
    return connection->failure ? report_failure(connection, err) : hutch__fail_bad_answer(err);
}

hutch_connection *hutch__connection_new(enum hutch__request_kind kind, hutch_cancel *cancel,
                                        struct hutch__request **request)
{
    static const struct hutch__input open_ended = { .fd = -1, .stays_open = true };
    hutch_connection *connection = calloc(1, sizeof(*connection));
    if (!connection)
        return NULL;
    connection->request = (struct hutch__request){ .kind = kind,
                                                   .input = &open_ended,
                                                   .cancel = cancel,
                                                   .on_data = buffer_received_data,
                                                   .context = connection,
                                                   .defers_credit = true };
    *request = &connection->request;
    return connection;
}

int hutch__connection_accept(hutch_connection **out, struct hutch__link *link,
                             enum hutch__request_kind kind, hutch_error **err)
{
    struct hutch__request *request;
    HUTCH_AUTO(hutch_connection) connection = hutch__connection_new(kind, NULL, &request);
    if (!connection)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__connection_dial(link, request, err));
    *out = HUTCH_TAKE(connection);
    return 0;
}

void hutch_connection_free(hutch_connection *connection)
{
    if (!connection)
        return;
    /* The END closes the connection cleanly. Without it, the guest would reset the connection. */
    if (connection->link && !connection->ended && !connection->exchange.input_ended &&
        !hutch_cancel_triggered(connection->request.cancel))
        hutch__stream_send(&connection->exchange.stream, HUTCH_FRAME_END, NULL);
    release_link(connection);
    hutch__request_clear(&connection->request);
    hutch__buf_clear(&connection->received);
    hutch_error_free(connection->failure);
    free(connection);
}

static void consume_received(hutch_connection *connection, size_t length)
{
    hutch__buf_consume(&connection->received, length);
    hutch__exchange_consumed(&connection->exchange, length);
}

int hutch_connection_read(hutch_connection *connection, void *buffer, size_t size, size_t *length,
                          hutch_error **err)
{
    *length = 0;
    if (!size)
        return hutch__fail(err, HUTCH_EINVALID, "the buffer has no room; give at least one byte");
    HUTCH_TRY(hutch__cancel_check(connection->request.cancel, err));
    while (!connection->received.length && !connection->exchange.output_ended && !connection->ended)
        advance_exchange(connection);
    if (!connection->received.length)
        return connection->exchange.output_ended ? 0 : report_failure(connection, err);
    *length = HUTCH_MIN(size, connection->received.length);
    memcpy(buffer, connection->received.data, *length);
    consume_received(connection, *length);
    return 0;
}

int hutch_connection_write(hutch_connection *connection, const void *bytes, size_t length,
                           unsigned flags, hutch_error **err)
{
    HUTCH_TRY(hutch__flags_check(flags, HUTCH_WRITE_CLOSE, err));
    struct hutch__exchange *exchange = &connection->exchange;
    if (length && !bytes)
        return hutch__fail(err, HUTCH_EINVALID, "a length is given, but the bytes are NULL");
    bool input_was_closed = exchange->input_ended;
    exchange->input = (struct hutch__input){
        .bytes = bytes, .length = length, .fd = -1, .stays_open = !(flags & HUTCH_WRITE_CLOSE)
    };
    while (!input_was_closed && !connection->ended) {
        connection->ended = hutch__exchange_send(exchange, &connection->failure) < 0;
        if (connection->ended ||
            (!exchange->input.length && hutch__stream_flush(&exchange->stream)))
            break;
        connection->ended =
            hutch__exchange_wait(exchange, exchange->input.length ? UINT64_MAX : FLUSH_POLL_MS,
                                 &connection->failure) != 0;
    }
    bool sent_all = !input_was_closed && !exchange->input.length;
    exchange->input.length = 0;
    HUTCH_TRY(hutch__cancel_check(connection->request.cancel, err));
    HUTCH_TRY(report_failure(connection, err));
    if (!sent_all)
        return hutch__fail(err, HUTCH_ECLOSED, "the connection accepts no more data; open another");
    return 0;
}

static int send_received_to_socket(hutch_connection *connection, int socket, hutch_error **err)
{
    struct hutch__buf *received = &connection->received;
    if (!received->length)
        return 0;
    ssize_t sent = send(socket, received->data, received->length, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        return hutch__fail(err, HUTCH_ECLOSED, "cannot write to the relayed socket (%s)",
                           strerror(errno));
    consume_received(connection, sent > 0 ? (size_t)sent : 0);
    return 0;
}

static bool shut_down(int socket, int end_marker)
{
    if (end_marker)
        send(end_marker, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    return shutdown(socket, SHUT_WR) == 0;
}

int hutch__connection_relay(hutch_connection *connection, int socket, int end_marker,
                            hutch_error **err)
{
    struct hutch__exchange *exchange = &connection->exchange;
    int type;
    if (getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) < 0 ||
        type != SOCK_STREAM)
        return hutch__fail(err, HUTCH_EINVALID, "the descriptor is not a stream socket");
    /* MSG_DONTWAIT would not do: on macOS a send() with that flag still waits for room. */
    int socket_flags = fcntl(socket, F_GETFL);
    if (socket_flags < 0 || fcntl(socket, F_SETFL, socket_flags | O_NONBLOCK) < 0)
        return hutch__fail_errno(err, "cannot make the relayed socket non-blocking");
    exchange->input = (struct hutch__input){ .fd = socket, .end_marker = end_marker };
    int r = 0;
    bool is_shut_down = false;
    while (r == 0) {
        r = send_received_to_socket(connection, socket, err);
        bool drained = !connection->received.length;
        if (drained && exchange->output_ended && !is_shut_down)
            is_shut_down = shut_down(socket, end_marker);
        if (r < 0 || (drained && connection->ended))
            break;
        exchange->extra_fd = (struct pollfd){ .fd = drained ? -1 : socket, .events = POLLOUT };
        if (!connection->ended) {
            advance_exchange(connection);
            continue;
        }
        /* The exchange has ended, but the socket has not yet taken all of the received bytes. */
        struct pollfd fds[] = { exchange->extra_fd,
                                { .fd = hutch__cancel_fd(connection->request.cancel),
                                  .events = POLLIN } };
        poll(fds, HUTCH_COUNT(fds), -1);
        r = hutch__cancel_check(connection->request.cancel, err);
    }
    fcntl(socket, F_SETFL, socket_flags);
    connection->ended = true;
    return r < 0 ? r : report_failure(connection, err);
}

int hutch_connection_relay(hutch_connection *connection, int socket, hutch_error **err)
{
    return hutch__connection_relay(connection, socket, 0, err);
}
