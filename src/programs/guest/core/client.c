#include "programs/guest/core/client.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "programs/guest/background/process.h"
#include "programs/guest/core/defaults.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/life.h"
#include "programs/guest/core/listener.h"

enum {
    READ_CHUNK = 64 << 10,
    SMALL_PIPE_WINDOW = 16 << 10,
    OUTPUT_PAUSE = 16 << 10, /* output waits while this much is queued */
    QUEUE_MAX = 4 << 20,     /* reached only by a host that asks and never reads */
};

static struct hutch__list clients;

static void client_close(struct client *client)
{
    bool ends_sandbox = client->is_owner || (client->is_starter && !client->stream_window);
    LIST_EACH(stream, stream, &client->streams)
        stream_free(stream);
    backgrounds_forget_spawner(client);
    watch_close(&client->reading);
    watch_close(&client->writing);
    watch_close(&client->attach);
    hutch__buf_clear(&client->in);
    hutch__buf_clear(&client->out);
    hutch__list_remove(&clients, &client->node);
    free(client);
    listener_resume();
    if (ends_sandbox)
        life_stop_container();
}

static bool greet(struct client *client, const struct hutch__frame *frame)
{
    struct hutch__hello theirs;
    if (!hutch__hello_read(frame, &theirs))
        return false;
    /* A relay may block on our stdin, so that pipe has to hold the whole window. */
    if (theirs.link_window > SMALL_PIPE_WINDOW &&
        fcntl(client->reading.fd, F_SETPIPE_SZ, 4 * theirs.link_window) < 0)
        theirs.link_window = SMALL_PIPE_WINDOW;
    /* Answered even without a shared version, so that the host can explain. */
    hutch__hello_write(&client->out, &(struct hutch__hello){ .min_version = HUTCH_WIRE_VERSION,
                                                             .max_version = HUTCH_WIRE_VERSION,
                                                             .features = stream_features(),
                                                             .stream_window = INPUT_WINDOW,
                                                             .link_window = theirs.link_window,
                                                             .guest_id = defaults.guest_id,
                                                             .boot_id = defaults.boot_id });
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
    ssize_t got = read(client->reading.fd, room, READ_CHUNK);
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

static void client_readable(struct watch *watch, uint32_t events)
{
    (void)events;
    struct client *client = HUTCH_CONTAINER(watch, struct client, reading);
    if (!client_read(client))
        client_close(client);
}

/* The next turn of the loop writes. */
static void client_writable(struct watch *watch, uint32_t events)
{
    if (events & (EPOLLERR | EPOLLHUP))
        client_close(HUTCH_CONTAINER(watch, struct client, writing));
}

bool client_flush(struct client *client)
{
    if (client->out.failed)
        return false;
    if (client->out.length) {
        /* A dead host shows as end of file on the next read. */
        ssize_t written = write(client->writing.fd, client->out.data, client->out.length);
        hutch__buf_consume(&client->out, written > 0 ? (size_t)written : 0);
    }
    return !client->out.length;
}

size_t client_room(struct client *client)
{
    size_t room = client->out.length >= OUTPUT_PAUSE ? 0 : hutch__link_window_room(&client->window);
    client->starved |= room < ROOM_MIN;
    return room < ROOM_MIN ? 0 : HUTCH_MIN(room, HUTCH_PAYLOAD_MAX);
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
            watch_set(&client->writing, client->out.length ? EPOLLOUT : 0);
    }
}

static void client_begin(struct client *client, int in, int out)
{
    fcntl(in, F_SETFL, O_NONBLOCK);
    fcntl(out, F_SETFL, O_NONBLOCK);
    client->reading.fd = in;
    client->writing.fd = out;
    watch_set(&client->reading, EPOLLIN);
}

/* Its one message is the link. After that, anything from it means that it has gone. */
static void attach_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct client *client = HUTCH_CONTAINER(watch, struct client, attach);
    int fds[2];
    if (client->reading.fd >= 0 ||
        !descriptors_receive(watch->fd, &client->is_owner, sizeof(client->is_owner), fds,
                             HUTCH_COUNT(fds))) {
        client_close(client);
        return;
    }
    client_begin(client, fds[0], fds[1]);
}

static struct client *client_new(void)
{
    struct client *client = calloc(1, sizeof(*client));
    if (!client)
        return NULL;
    client->reading = (struct watch){ .fd = -1, .ready = client_readable };
    client->writing = (struct watch){ .fd = -1, .ready = client_writable };
    client->attach = (struct watch){ .fd = -1, .ready = attach_ready };
    hutch__list_add(&clients, &client->node);
    return client;
}

struct client *client_from_socket(int socket)
{
    HUTCH_AUTO_CLOSE int in = socket;
    HUTCH_AUTO_CLOSE int out = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    struct client *client = out < 0 ? NULL : client_new();
    /* Room for a whole frame lets one splice carry it. */
    setsockopt(out, SOL_SOCKET, SO_SNDBUF, &(int){ 4 * HUTCH_PAYLOAD_MAX }, sizeof(int));
    if (client)
        client_begin(client, hutch__take_fd(&in), hutch__take_fd(&out));
    return client;
}

void client_from_attach(int attach)
{
    struct client *client = client_new();
    if (!client) {
        close(attach);
        return;
    }
    client->attach.fd = attach;
    watch_set(&client->attach, EPOLLIN);
}

size_t clients_count(void)
{
    return clients.count;
}

bool clients_owed(void)
{
    LIST_EACH(client, client, &clients) {
        if (client->out.length)
            return true;
        LIST_EACH(stream, stream, &client->streams) {
            if (stream->ops->is_awaited)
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

void clients_say_goodbye(void)
{
    LIST_EACH(client, client, &clients) {
        if (client->stream_window)
            hutch__frame_write(&client->out, 0, HUTCH_FRAME_GOODBYE, 0, NULL, 0);
        client_flush(client);
    }
}

void clients_disown(void)
{
    LIST_EACH(client, client, &clients)
        client->is_owner = false;
}
