/* The request `accept query` waits for one DNS query of a program in the sandbox, and gives it to
 * the gateway as its output. The request's input is the answer, which goes back to that program. */
#include <string.h>
#include <sys/socket.h>

#include "programs/guest/requests/gateway_ports.h"
#include "programs/guest/requests/table.h"

struct query {
    struct stream stream;
    struct watch socket;
    struct sockaddr_in client;
    /* This holds what has not been sent of the query, and then what has arrived of the answer. */
    struct hutch__buf message;
    bool is_received;
    bool is_passed_on;
};

static struct query *query_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct query, stream);
}

static void query_resume(struct stream *stream)
{
    struct query *query = query_of(stream);
    if (!query->is_received || query->is_passed_on)
        return;
    while (query->message.length) {
        size_t room = stream_room(stream);
        if (!room)
            return;
        size_t length = HUTCH_MIN(room, query->message.length);
        stream_send(stream, HUTCH_CHANNEL_STDOUT, query->message.data, length);
        hutch__buf_consume(&query->message, length);
    }
    query->is_passed_on = true;
    stream_end_output(stream);
}

static void socket_readable(struct watch *watch, uint32_t events)
{
    (void)events;
    struct query *query = HUTCH_CONTAINER(watch, struct query, socket);
    char message[HUTCH_QUERY_MAX];
    ssize_t length =
        recvfrom(watch->fd, message, sizeof(message), 0, (struct sockaddr *)&query->client,
                 &(socklen_t){ sizeof(query->client) });
    if (length <= 0)
        return;
    watch_set(watch, 0);
    hutch__buf_append(&query->message, message, (size_t)length);
    query->is_received = true;
    stream_send_begun(&query->stream);
    query_resume(&query->stream);
}

static void query_open(struct stream *stream, struct hutch__reader *parameters)
{
    (void)parameters;
    struct query *query = query_of(stream);
    query->socket =
        (struct watch){ .fd = gateway_ports_hold(GATEWAY_PORT_QUERY), .ready = socket_readable };
    if (query->socket.fd < 0)
        gateway_ports_fail(stream);
    else
        watch_set(&query->socket, EPOLLIN);
}

static void query_input(struct stream *stream, const char *bytes, size_t length)
{
    struct query *query = query_of(stream);
    struct hutch__buf *answer = &query->message;
    if (length) {
        if (query->is_passed_on)
            hutch__buf_append(answer, bytes, length);
        return;
    }
    if (query->is_passed_on && answer->length)
        sendto(query->socket.fd, answer->data, answer->length, 0, (struct sockaddr *)&query->client,
               sizeof(query->client));
    stream_finish(stream, NULL);
}

static void query_release(struct stream *stream)
{
    struct query *query = query_of(stream);
    hutch__buf_clear(&query->message);
    watch_close(&query->socket);
    gateway_ports_release();
}

const struct request_ops accept_query_request = {
    .size = sizeof(struct query),
    .allows_idle_stop = true,
    .open = query_open,
    .input = query_input,
    .resume = query_resume,
    .cancel = stream_fail_as_cancelled,
    .release = query_release,
};
