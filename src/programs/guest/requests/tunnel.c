/* A tunnel carries one TCP connection over the link. `connect` leads from the host to a port in the
 * sandbox, and the two kinds of `accept` lead from a program in the sandbox to the gateway. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "programs/guest/link/input.h"
#include "programs/guest/requests/gateway_ports.h"
#include "programs/guest/requests/table.h"

struct tunnel {
    struct stream stream;
    struct watch socket;
    struct input input;
    uint16_t port;
    bool tried_ipv6;
    bool connected;
    bool input_ended;
    bool output_ended;
    bool is_captured;
    /* What a captured connection's program dialled. The port is 0 once this has been sent. */
    struct sockaddr_in destination;
};

static struct tunnel *tunnel_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct tunnel, stream);
}

static void finish_if_closed(struct tunnel *tunnel)
{
    if (tunnel->input_ended && tunnel->output_ended)
        stream_finish(&tunnel->stream, NULL);
}

/* If the program in the sandbox stopped reading, what it has already sent is still delivered. */
static void input_closed(struct stream *stream, bool complete)
{
    struct tunnel *tunnel = tunnel_of(stream);
    if (complete)
        shutdown(tunnel->socket.fd, SHUT_WR);
    tunnel->input_ended = true;
    finish_if_closed(tunnel);
}

static void fail_as_broken(struct tunnel *tunnel)
{
    stream_fail(&tunnel->stream, HUTCH_FAILURE_CLOSED,
                "the connection to port %u in the sandbox broke (%s); connect again", tunnel->port,
                strerror(errno));
}

static void socket_readable(struct watch *watch, uint32_t events)
{
    (void)events;
    static char chunk[64 << 10];
    struct tunnel *tunnel = HUTCH_CONTAINER(watch, struct tunnel, socket);
    size_t room = stream_room(&tunnel->stream);
    if (!room) {
        watch_set(watch, 0);
        return;
    }
    ssize_t got = read(watch->fd, chunk, HUTCH_MIN(room, sizeof(chunk)));
    if (got > 0) {
        stream_send(&tunnel->stream, HUTCH_CHANNEL_STDOUT, chunk, (size_t)got);
    } else if (got < 0) {
        if (errno != EAGAIN)
            fail_as_broken(tunnel);
    } else {
        watch_set(watch, 0);
        tunnel->output_ended = true;
        stream_end_output(&tunnel->stream);
        finish_if_closed(tunnel);
    }
}

/* The destination goes first, and does not wait for the program to write, because in protocols such
 * as SSH the server speaks first. */
static void start_reading(struct tunnel *tunnel)
{
    struct sockaddr_in *destination = &tunnel->destination;
    if (destination->sin_port) {
        if (!stream_room(&tunnel->stream))
            return;
        char header[HUTCH_CAPTURED_HEADER_SIZE];
        memcpy(header, &destination->sin_addr, 4);
        memcpy(header + 4, &destination->sin_port, 2);
        stream_send(&tunnel->stream, HUTCH_CHANNEL_STDOUT, header, sizeof(header));
        destination->sin_port = 0;
    }
    watch_set(&tunnel->socket, EPOLLIN);
}

static void start_relaying(struct tunnel *tunnel)
{
    /* Writing has a watch of its own, and epoll needs a separate descriptor for each watch. */
    int writing = fcntl(tunnel->socket.fd, F_DUPFD_CLOEXEC, 0);
    if (writing < 0) {
        fail_as_broken(tunnel);
        return;
    }
    setsockopt(writing, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    input_open(&tunnel->input, &tunnel->stream, writing);
    tunnel->input.closed = input_closed;
    tunnel->connected = true;
    tunnel->socket.ready = socket_readable;
    watch_set(&tunnel->socket, 0);
    stream_send_begun(&tunnel->stream);
    start_reading(tunnel);
}

static void connect_finished(struct watch *watch, uint32_t events);

static bool start_connect(struct tunnel *tunnel, const void *address, socklen_t size)
{
    watch_close(&tunnel->socket);
    int family = ((const struct sockaddr *)address)->sa_family;
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    tunnel->socket = (struct watch){ .fd = fd, .ready = connect_finished };
    if (fd < 0 || (connect(fd, address, size) < 0 && errno != EINPROGRESS))
        return false;
    watch_set(&tunnel->socket, EPOLLOUT);
    return true;
}

/* A server on "localhost" often listens only on ::1, so that address is tried after a refusal. */
static void handle_connect_error(struct tunnel *tunnel, int error)
{
    struct sockaddr_in6 address = { .sin6_family = AF_INET6,
                                    .sin6_port = htons(tunnel->port),
                                    .sin6_addr = in6addr_loopback };
    bool should_try_ipv6 = error == ECONNREFUSED && !tunnel->tried_ipv6;
    tunnel->tried_ipv6 = true;
    if (should_try_ipv6 && start_connect(tunnel, &address, sizeof(address)))
        return;
    if (error == ECONNREFUSED)
        stream_fail(&tunnel->stream, HUTCH_FAILURE_REFUSED,
                    "nothing listens on port %u of the sandbox's loopback; start the server, on "
                    "localhost or on all addresses",
                    tunnel->port);
    else
        stream_fail(&tunnel->stream, HUTCH_FAILURE_SYSTEM,
                    "cannot connect to port %u in the sandbox (%s); check its server", tunnel->port,
                    strerror(error));
}

static void connect_finished(struct watch *watch, uint32_t events)
{
    (void)events;
    struct tunnel *tunnel = HUTCH_CONTAINER(watch, struct tunnel, socket);
    int error = 0;
    getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof(error) });
    if (error)
        handle_connect_error(tunnel, error);
    else
        start_relaying(tunnel);
}

static void connect_open(struct stream *stream, struct hutch__reader *parameters)
{
    struct tunnel *tunnel = tunnel_of(stream);
    tunnel->socket.fd = -1;
    tunnel->port = hutch__read_u16(parameters);
    struct sockaddr_in address = loopback_at(tunnel->port);
    if (!start_connect(tunnel, &address, sizeof(address)))
        handle_connect_error(tunnel, errno);
}

static void tunnel_input(struct stream *stream, const char *bytes, size_t length)
{
    if (!input_feed(&tunnel_of(stream)->input, bytes, length))
        fail_as_broken(tunnel_of(stream));
}

static void tunnel_resume(struct stream *stream)
{
    struct tunnel *tunnel = tunnel_of(stream);
    if (tunnel->connected && !tunnel->output_ended)
        start_reading(tunnel);
}

/* If the input has not ended, the program in the sandbox gets a reset, so that it does not mistake
 * a truncated request for a whole one. */
static void tunnel_release(struct stream *stream)
{
    struct tunnel *tunnel = tunnel_of(stream);
    if (tunnel->connected && !tunnel->input_ended)
        setsockopt(tunnel->socket.fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
                   sizeof(struct linger));
    input_close(&tunnel->input);
    watch_close(&tunnel->socket);
}

const struct request_ops connect_request = {
    .size = sizeof(struct tunnel),
    .open = connect_open,
    .input = tunnel_input,
    .resume = tunnel_resume,
    .cancel = stream_fail_as_cancelled,
    .release = tunnel_release,
};

static void listener_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    /* This is SO_ORIGINAL_DST, from a header that musl does not have. */
    enum { ORIGINAL_DESTINATION = 80 };
    struct tunnel *tunnel = HUTCH_CONTAINER(watch, struct tunnel, socket);
    HUTCH_AUTO_CLOSE int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && errno != EAGAIN)
        fail_as_broken(tunnel);
    if (fd < 0)
        return;
    socklen_t size = sizeof(tunnel->destination);
    if (tunnel->is_captured &&
        getsockopt(fd, IPPROTO_IP, ORIGINAL_DESTINATION, &tunnel->destination, &size) < 0)
        return;
    watch_close(watch);
    watch->fd = hutch__take_fd(&fd);
    start_relaying(tunnel);
}

static void await_connection(struct tunnel *tunnel, enum gateway_port port)
{
    tunnel->socket = (struct watch){ .fd = gateway_ports_hold(port), .ready = listener_ready };
    if (tunnel->socket.fd < 0)
        gateway_ports_fail(&tunnel->stream);
    else
        watch_set(&tunnel->socket, EPOLLIN);
}

static void accept_open(struct stream *stream, struct hutch__reader *parameters)
{
    (void)parameters;
    await_connection(tunnel_of(stream), GATEWAY_PORT_PROXY);
}

static void accept_captured_open(struct stream *stream, struct hutch__reader *parameters)
{
    (void)parameters;
    tunnel_of(stream)->is_captured = true;
    await_connection(tunnel_of(stream), GATEWAY_PORT_CAPTURE);
}

static void accept_release(struct stream *stream)
{
    tunnel_release(stream);
    gateway_ports_release();
}

const struct request_ops accept_request = {
    .size = sizeof(struct tunnel),
    .allows_idle_stop = true,
    .open = accept_open,
    .input = tunnel_input,
    .resume = tunnel_resume,
    .cancel = stream_fail_as_cancelled,
    .release = accept_release,
};

const struct request_ops accept_captured_request = {
    .size = sizeof(struct tunnel),
    .allows_idle_stop = true,
    .open = accept_captured_open,
    .input = tunnel_input,
    .resume = tunnel_resume,
    .cancel = stream_fail_as_cancelled,
    .release = accept_release,
};
