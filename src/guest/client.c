#include "guest/client.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "guest/life.h"

enum {
    CLIENTS_MAX = 1024,
    READ_CHUNK = 64 << 10,
    OUTPUT_PAUSE = 16 << 10, /* output waits while this much is queued */
    QUEUE_MAX = 4 << 20,     /* reached only by a host that asks and never reads */
};

static struct hutch__list clients;
static struct watch listening = { .fd = -1 };
static bool first_is_owner;
static bool any_accepted;

static void client_close(struct client *client)
{
    bool ends_sandbox = client->first && (first_is_owner || !client->stream_window);
    LIST_EACH(stream, stream, &client->streams)
        stream_free(stream);
    watch_close(&client->watch);
    hutch__buf_clear(&client->in);
    hutch__buf_clear(&client->out);
    hutch__list_remove(&clients, &client->node);
    free(client);
    watch_set(&listening, EPOLLIN);
    if (ends_sandbox)
        life_stop();
}

static bool greet(struct client *client, const struct hutch__frame *frame)
{
    struct hutch__hello theirs;
    if (!hutch__hello_read(frame, &theirs))
        return false;
    /* Answered even without a shared version, so that the host can explain. */
    hutch__hello_write(&client->out, &(struct hutch__hello){ .min_version = HUTCH_WIRE_VERSION,
                                                             .max_version = HUTCH_WIRE_VERSION,
                                                             .features = stream_features(),
                                                             .stream_window = INPUT_WINDOW,
                                                             .link_window = theirs.link_window });
    client->stream_window = theirs.stream_window;
    client->window.size = theirs.link_window;
    return client_flush(client) && hutch__hello_shares_version(&theirs);
}

static bool receive(struct client *client, struct hutch__frame *frame)
{
    if (!client->stream_window)
        return greet(client, frame);
    if (frame->type == HUTCH_FRAME_DATA)
        hutch__link_window_receive(&client->window, frame->payload.left, &client->out);
    if (frame->stream)
        return stream_receive(client, frame);
    if (frame->type == HUTCH_FRAME_PING)
        hutch__frame_write(&client->out, 0, HUTCH_FRAME_PONG, 0, NULL, 0);
    if (frame->type == HUTCH_FRAME_CREDIT)
        return hutch__link_window_credit(&client->window, hutch__read_u32(&frame->payload));
    return true;
}

static bool client_read(struct client *client)
{
    char *room = hutch__buf_reserve(&client->in, READ_CHUNK);
    if (!room)
        return false;
    ssize_t got = read(client->watch.fd, room, READ_CHUNK);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    hutch__buf_commit(&client->in, (size_t)got);

    struct hutch__reader in = { .next = client->in.data, .left = client->in.length };
    struct hutch__frame frame;
    enum hutch__parse parsed;
    while ((parsed = hutch__frame_read(&in, &frame)) == HUTCH_PARSE_OK)
        if (!receive(client, &frame))
            return false;
    hutch__buf_consume(&client->in, client->in.length - in.left);
    return parsed == HUTCH_PARSE_INCOMPLETE;
}

static void client_ready(struct watch *watch, uint32_t events)
{
    struct client *client = HUTCH_CONTAINER(watch, struct client, watch);
    if ((events & ~(uint32_t)EPOLLOUT) && !client_read(client))
        client_close(client);
}

bool client_flush(struct client *client)
{
    if (client->out.failed)
        return false;
    if (client->out.length) {
        /* A dead host shows as end of file on the next read. */
        ssize_t written = write(client->watch.fd, client->out.data, client->out.length);
        hutch__buf_consume(&client->out, written > 0 ? (size_t)written : 0);
    }
    return !client->out.length;
}

size_t client_room(struct client *client)
{
    size_t room = client->out.length >= OUTPUT_PAUSE ? 0 : hutch__link_window_room(&client->window);
    if (!room)
        client->starved = true;
    return HUTCH_MIN(room, HUTCH_PAYLOAD_MAX);
}

void clients_flush(void)
{
    LIST_EACH(client, client, &clients) {
        client_flush(client);
        while (client->starved && client_room(client)) {
            client->starved = false;
            LIST_EACH(stream, stream, &client->streams) {
                if (stream->ops->resume)
                    stream->ops->resume(stream);
            }
            client_flush(client);
        }
        if (client->out.failed || client->out.length > QUEUE_MAX)
            client_close(client);
        else
            watch_set(&client->watch, client->out.length ? EPOLLIN | EPOLLOUT : EPOLLIN);
    }
}

static void client_accept(struct watch *watch, uint32_t events)
{
    (void)events;
    HUTCH_AUTO_CLOSE int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    /* Without room, callers wait in the backlog until a link closes. */
    if (clients.count + 1 >= CLIENTS_MAX || (fd < 0 && errno == EMFILE && clients.count))
        watch_set(watch, 0);
    struct client *client = fd < 0 ? NULL : calloc(1, sizeof(*client));
    if (!client)
        return;
    /* Room for a whole frame lets one splice carry it. */
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ 4 * HUTCH_PAYLOAD_MAX }, sizeof(int));
    client->watch = (struct watch){ .fd = hutch__take_fd(&fd), .ready = client_ready };
    client->first = !any_accepted;
    any_accepted = true;
    hutch__list_add(&clients, &client->node);
}

void clients_listen(int listener, bool owned)
{
    fcntl(listener, F_SETFL, O_NONBLOCK);
    first_is_owner = owned;
    listening = (struct watch){ .fd = listener, .ready = client_accept };
    watch_set(&listening, EPOLLIN);
}

void clients_stop_listening(void)
{
    watch_close(&listening);
}

bool clients_owed(const struct request_ops *except)
{
    LIST_EACH(client, client, &clients) {
        if (client->out.length)
            return true;
        LIST_EACH(stream, stream, &client->streams) {
            if (stream->ops != except)
                return true;
        }
    }
    return false;
}

void clients_finish_all(const struct request_ops *kind)
{
    LIST_EACH(client, client, &clients) {
        LIST_EACH(stream, stream, &client->streams) {
            if (stream->ops == kind)
                stream_finish(stream, NULL);
        }
        client_flush(client);
    }
}
