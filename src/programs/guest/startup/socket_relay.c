#include "programs/guest/startup/socket_relay.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>

#include "base/buf.h"
#include "base/list.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/loop.h"
#include "wire/setup.h"

enum {
    CONNECTIONS_MAX = 256, /* Further connections are closed at once. */
    CHUNK = 32 << 10,
    /* connect() fails with EAGAIN while the server's backlog is full. No event says when there is
     * room again, so a timer retries. */
    RETRY_NS = 5000000,
    RETRIES_MAX = 2000,
};

struct relay {
    struct watch listening;
    struct sockaddr_un target;
    int connector; /* This takes the place of `target`, unless it is -1. */
};

/* A side is one of the two sockets of a relayed connection. */
struct side {
    struct watch watch;
    struct connection *connection;
    struct hutch__buf unsent; /* These bytes wait to be written to this side. */
    bool ended;               /* Nothing more will be read from this side. */
};

struct connection {
    const struct relay *relay;
    struct side client;
    struct side server;
    struct watch timer;
    unsigned retries;
};

static size_t connection_count;

static void connection_free(struct connection *connection)
{
    watch_close(&connection->client.watch);
    watch_close(&connection->server.watch);
    hutch__buf_clear(&connection->client.unsent);
    hutch__buf_clear(&connection->server.unsent);
    watch_close(&connection->timer);
    connection_count--;
    free(connection);
}

static void copy_bytes(struct side *from, struct side *to)
{
    if (!from->ended && !to->unsent.length) {
        char *room = hutch__buf_reserve(&to->unsent, CHUNK);
        ssize_t got = room ? read(from->watch.fd, room, CHUNK) : 0;
        if (got > 0)
            hutch__buf_commit(&to->unsent, (size_t)got);
        from->ended = got == 0 || (got < 0 && errno != EAGAIN);
        if (from->ended)
            shutdown(to->watch.fd, SHUT_WR);
    }
    ssize_t sent = to->unsent.length ? write(to->watch.fd, to->unsent.data, to->unsent.length) : 0;
    if (sent >= 0) {
        hutch__buf_consume(&to->unsent, (size_t)sent);
    } else if (errno != EAGAIN) {
        hutch__buf_clear(&to->unsent);
        shutdown(from->watch.fd, SHUT_RD);
        from->ended = true;
    }
}

static void update_watch(struct side *side, const struct side *other)
{
    uint32_t events = 0;
    if (!side->ended && !other->unsent.length)
        events |= EPOLLIN;
    if (side->unsent.length)
        events |= EPOLLOUT;
    watch_set(&side->watch, events);
}

static void copy_both_ways(struct connection *connection)
{
    struct side *client = &connection->client;
    struct side *server = &connection->server;
    copy_bytes(client, server);
    copy_bytes(server, client);
    update_watch(client, server);
    update_watch(server, client);
    if (client->ended && server->ended)
        connection_free(connection);
}

static void side_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    copy_both_ways(HUTCH_CONTAINER(watch, struct side, watch)->connection);
}

/* Returns a connection to the relay's server, or -1 with errno set. */
static int open_server(const struct relay *relay)
{
    if (relay->connector >= 0) {
        int error = EIO;
        int server = -1;
        if (send(relay->connector, "", 1, MSG_NOSIGNAL) == 1)
            descriptors_receive(relay->connector, &error, sizeof(error), &server, 1);
        errno = error;
        return server;
    }
    HUTCH_AUTO_CLOSE int server = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connect(server, (const struct sockaddr *)&relay->target, sizeof(relay->target)) < 0)
        return -1;
    return hutch__take_fd(&server);
}

static void connect_to_server(struct watch *timer, uint32_t events)
{
    (void)events;
    struct connection *connection = HUTCH_CONTAINER(timer, struct connection, timer);
    connection->server.watch.fd = open_server(connection->relay);
    if (connection->server.watch.fd >= 0) {
        watch_close(timer);
        copy_both_ways(connection);
        return;
    }
    bool is_busy = errno == EAGAIN && connection->retries++ < RETRIES_MAX;
    if (is_busy && timer->fd < 0)
        timer->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (is_busy && timerfd_settime(timer->fd, 0,
                                   &(struct itimerspec){ .it_value.tv_nsec = RETRY_NS }, NULL) == 0)
        watch_set(timer, EPOLLIN);
    else
        connection_free(connection);
}

static void listener_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    HUTCH_AUTO_CLOSE int client = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct connection *connection =
        client >= 0 && connection_count < CONNECTIONS_MAX ? malloc(sizeof(*connection)) : NULL;
    if (!connection)
        return;
    *connection = (struct connection){
        .relay = HUTCH_CONTAINER(watch, struct relay, listening),
        .client = { .watch = { .fd = hutch__take_fd(&client), .ready = side_ready },
                    .connection = connection },
        .server = { .watch = { .fd = -1, .ready = side_ready }, .connection = connection },
        .timer = { .fd = -1, .ready = connect_to_server },
    };
    connection_count++;
    connect_to_server(&connection->timer, 0);
}

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    return address;
}

static int listen_for_everyone(const char *path)
{
    struct sockaddr_un address = address_of(path);
    HUTCH_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool ready = bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
                 chmod(path, 0666) == 0 && listen(fd, SOMAXCONN) == 0;
    return ready ? hutch__take_fd(&fd) : -1;
}

static void start_relay(int listener, const char *path, int connector)
{
    struct relay *relay = listener < 0 ? NULL : malloc(sizeof(*relay));
    if (!relay)
        die("cannot relay the socket '%s': %s", path, strerror(errno));
    *relay = (struct relay){ .listening = { .fd = listener, .ready = listener_ready },
                             .target = address_of(path),
                             .connector = connector };
    watch_set(&relay->listening, EPOLLIN);
}

void socket_relay_start(int listener, const char *path)
{
    start_relay(listener, path, -1);
}

void socket_relay_start_agent(int connector)
{
    start_relay(listen_for_everyone(HUTCH_AGENT_SOCKET), HUTCH_AGENT_SOCKET, connector);
}
