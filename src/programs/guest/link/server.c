#include "programs/guest/link/server.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/guest.h"

enum {
    READ_CHUNK = 64 << 10,
    SMALL_PIPE_WINDOW = 16 << 10,
    CLIENTS_MAX = 1024,
    /* A link is closed if more than this waits to be written to it. Credit limits the output of
     * streams, so that happens only if a host sends requests and never reads the answers. */
    QUEUE_MAX = 4 << 20,
};

static struct hutch__list clients;
static const struct server_hooks *server_hooks;
static struct watch listener = { .fd = -1 };
static bool first_client_is_owner;
static bool has_accepted_client;

static void client_close(struct client *client)
{
    bool ends_sandbox = client->is_owner || (client->is_starter && !client->stream_window);
    LIST_EACH(stream, stream, &client->streams)
        stream_free(stream);
    server_hooks->client_closing(client);
    watch_close(&client->reading);
    watch_close(&client->writing);
    watch_close(&client->attach_socket);
    hutch__buf_clear(&client->in);
    hutch__buf_clear(&client->out);
    hutch__list_remove(&clients, &client->node);
    free(client);
    /* The listener may have been paused because the guest had too many clients or open files. */
    watch_set(&listener, EPOLLIN);
    if (ends_sandbox)
        server_hooks->owner_lost();
}

static uint64_t served_request_kinds(void)
{
    uint64_t kinds = 0;
    for (unsigned kind = 0; kind < 64; kind++) {
        if (server_hooks->find_request(kind))
            kinds |= UINT64_C(1) << kind;
    }
    return kinds;
}

static bool answer_hello(struct client *client, const struct hutch__frame *frame)
{
    struct hutch__hello host_hello;
    if (!hutch__hello_read(frame, &host_hello))
        return false;
    /* The engine's `exec` process, which relays the link, blocks if its pipe to the guest fills up.
     * So that pipe has to hold the whole link window (see wire/frame.h). If it cannot be enlarged,
     * the window is made smaller instead. */
    if (host_hello.link_window > SMALL_PIPE_WINDOW &&
        fcntl(client->reading.fd, F_SETPIPE_SZ, 4 * host_hello.link_window) < 0)
        host_hello.link_window = SMALL_PIPE_WINDOW;
    /* The guest answers even without a shared version, so that the host can explain the problem. */
    hutch__hello_write(&client->out,
                       &(struct hutch__hello){ .min_version = HUTCH_WIRE_VERSION,
                                               .max_version = HUTCH_WIRE_VERSION,
                                               .request_kinds = served_request_kinds(),
                                               .stream_window = INPUT_WINDOW,
                                               .link_window = host_hello.link_window,
                                               .guest_id = guest.id,
                                               .boot_id = guest.boot_id });
    client->stream_window = host_hello.stream_window;
    client->window.size = host_hello.link_window;
    return client_flush(client) && hutch__hello_shares_version(&host_hello);
}

static bool receive_frame(struct client *client, struct hutch__frame *frame)
{
    if (!client->stream_window)
        return answer_hello(client, frame);
    if (frame->type == HUTCH_FRAME_DATA)
        hutch__link_window_receive(&client->window, frame->payload.left, &client->out);
    if (frame->stream)
        return stream_receive(client, frame, server_hooks->find_request);
    if (frame->type == HUTCH_FRAME_PING)
        hutch__frame_write(&client->out, 0, HUTCH_FRAME_PONG, 0, NULL, 0);
    if (frame->type == HUTCH_FRAME_CREDIT)
        return hutch__link_window_credit(&client->window, hutch__read_u32(&frame->payload));
    return true;
}

/* Returns false if the link has ended. */
static bool client_read(struct client *client)
{
    char *room = hutch__buf_reserve(&client->in, READ_CHUNK);
    if (!room)
        return false;
    ssize_t got = read(client->reading.fd, room, READ_CHUNK);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    hutch__buf_commit(&client->in, (size_t)got);

    struct hutch__reader in = { .next = client->in.data, .left = client->in.length };
    for (;;) {
        struct hutch__frame frame;
        enum hutch__parse parsed = hutch__frame_read(&in, &frame);
        if (parsed == HUTCH_PARSE_INCOMPLETE)
            break;
        if (parsed == HUTCH_PARSE_MALFORMED || !receive_frame(client, &frame))
            return false;
    }
    hutch__buf_consume(&client->in, client->in.length - in.left);
    return true;
}

static void client_readable(struct watch *watch, uint32_t events)
{
    (void)events;
    struct client *client = HUTCH_CONTAINER(watch, struct client, reading);
    if (!client_read(client))
        client_close(client);
}

/* This handler writes nothing, because the loop calls server_flush() before it waits again. */
static void client_writable(struct watch *watch, uint32_t events)
{
    if (events & (EPOLLERR | EPOLLHUP))
        client_close(HUTCH_CONTAINER(watch, struct client, writing));
}

void server_flush(void)
{
    LIST_EACH(client, client, &clients) {
        client_flush(client);
        while (client->wants_room && client_room(client)) {
            client->wants_room = false;
            LIST_EACH(stream, stream, &client->streams) {
                if (stream->ops->resume)
                    stream->ops->resume(stream);
            }
            client_flush(client);
        }
        if (client->out.failed || client->out.length > QUEUE_MAX)
            client_close(client);
        else
            watch_set(&client->writing, client->out.length ? EPOLLOUT : 0);
    }
}

static void client_start_reading(struct client *client, int in, int out)
{
    fcntl(in, F_SETFL, O_NONBLOCK);
    fcntl(out, F_SETFL, O_NONBLOCK);
    client->reading.fd = in;
    client->writing.fd = out;
    watch_set(&client->reading, EPOLLIN);
}

/* `guest attach` sends one message, which carries the link's descriptors. Any later event on its
 * socket means that it has gone. */
static void attach_socket_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct client *client = HUTCH_CONTAINER(watch, struct client, attach_socket);
    int fds[2];
    if (client->reading.fd >= 0 ||
        !descriptors_receive(watch->fd, &client->is_owner, sizeof(client->is_owner), fds,
                             HUTCH_COUNT(fds))) {
        client_close(client);
        return;
    }
    client_start_reading(client, fds[0], fds[1]);
}

static struct client *client_new(void)
{
    struct client *client = calloc(1, sizeof(*client));
    if (!client)
        return NULL;
    client->reading = (struct watch){ .fd = -1, .ready = client_readable };
    client->writing = (struct watch){ .fd = -1, .ready = client_writable };
    client->attach_socket = (struct watch){ .fd = -1, .ready = attach_socket_ready };
    hutch__list_add(&clients, &client->node);
    return client;
}

/* Takes over the socket, which is the link. Returns NULL if there is no room for a client. */
static struct client *client_from_socket(int socket)
{
    HUTCH_AUTO_CLOSE int in = socket;
    HUTCH_AUTO_CLOSE int out = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    struct client *client = out < 0 ? NULL : client_new();
    /* With a send buffer that has room for the largest frame, one splice() can send all of it. */
    setsockopt(out, SOL_SOCKET, SO_SNDBUF, &(int){ 4 * HUTCH_PAYLOAD_MAX }, sizeof(int));
    if (client)
        client_start_reading(client, hutch__take_fd(&in), hutch__take_fd(&out));
    return client;
}

/* Takes over a socket on which `guest attach` is about to send the link's descriptors. */
static void client_from_attach_socket(int socket)
{
    struct client *client = client_new();
    if (!client) {
        close(socket);
        return;
    }
    client->attach_socket.fd = socket;
    watch_set(&client->attach_socket, EPOLLIN);
}

static void listener_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    /* A link takes two descriptors. Closing an accepted link for lack of the second would tell its
     * host that the sandbox has died, so the second is reserved first. */
    int reserved = fcntl(watch->fd, F_DUPFD_CLOEXEC, 0);
    HUTCH_AUTO_CLOSE int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    hutch__close(&reserved);
    if (fd >= 0 && !guest.is_init && !socket_trusted_peer(fd))
        return;
    /* At the limit of clients or of open files, the listener is paused. Hosts then wait in its
     * backlog until a link closes. */
    if (clients.count + 1 >= CLIENTS_MAX || (fd < 0 && errno == EMFILE && clients.count))
        watch_set(watch, 0);
    if (fd < 0)
        return;
    if (!guest.is_init) {
        client_from_attach_socket(hutch__take_fd(&fd));
        return;
    }
    struct client *client = client_from_socket(hutch__take_fd(&fd));
    if (client && !has_accepted_client) {
        client->is_starter = true;
        client->is_owner = first_client_is_owner;
        has_accepted_client = true;
    }
}

void server_start(int listener_fd, bool first_is_owner, const struct server_hooks *hooks)
{
    fcntl(listener_fd, F_SETFL, O_NONBLOCK);
    server_hooks = hooks;
    first_client_is_owner = first_is_owner;
    listener = (struct watch){ .fd = listener_fd, .ready = listener_ready };
    watch_set(&listener, EPOLLIN);
}

void server_close_listener(void)
{
    watch_close(&listener);
}

void server_ignore_listener(void)
{
    watch_set(&listener, 0);
    /* The descriptor is left open on purpose, because closing it would free the socket's name. */
    listener.fd = -1;
}

bool server_has_unsent_answers(void)
{
    LIST_EACH(client, client, &clients) {
        if (client->out.length)
            return true;
        LIST_EACH(stream, stream, &client->streams) {
            if (stream->ops->delays_shutdown)
                return true;
        }
    }
    return false;
}

void server_finish_requests(const struct request_ops *kind)
{
    LIST_EACH(client, client, &clients) {
        LIST_EACH(stream, stream, &client->streams) {
            if (stream->ops == kind)
                stream_finish(stream, NULL);
        }
        client_flush(client);
    }
}

void server_send_goodbye(void)
{
    LIST_EACH(client, client, &clients) {
        if (client->stream_window)
            hutch__frame_write(&client->out, 0, HUTCH_FRAME_GOODBYE, 0, NULL, 0);
        client_flush(client);
    }
}

void server_forget_owner(void)
{
    LIST_EACH(client, client, &clients)
        client->is_owner = false;
}
