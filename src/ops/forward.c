/* A listener on the host's loopback whose clients are connected to a port in the sandbox. The
 * calling thread accepts and connects, so that callbacks run on it; other threads only relay. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/fd.h"
#include "base/sized.h"
#include "base/thread.h"
#include "ops/dispatch.h"
#include "ops/port.h"

enum {
    CLIENTS_MAX = 256, /* more wait in the listener's queue */
    THREAD_STACK_BYTES = 512 << 10,
    ACCEPT_RETRY_MS = 100,
};

struct client {
    struct hutch__node node;
    hutch_connection *connection;
    int socket;
    int wake_fd;
    pthread_t thread;
    atomic_bool finished;
};

struct hutch_forward {
    hutch_sandbox *sandbox;
    hutch_forward_options options;
    unsigned port;
    int listener;
    int wake[2]; /* a client has finished */
    struct hutch__list clients;
};

HUTCH_DEFINE_AUTO(hutch_forward)

static int listen_on_loopback(hutch_forward *forward, hutch_error **err)
{
    unsigned wanted = (unsigned)forward->options.host_port;
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)wanted),
                                   .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof(address);
    int fd = forward->listener = hutch__tcp_socket();
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
        hutch__set_nonblocking(fd) == 0) {
        forward->options.host_port = ntohs(address.sin_port);
        return 0;
    }
    if (errno == EADDRINUSE || errno == EACCES)
        return hutch__fail(err, errno == EACCES ? HUTCH_EDENIED : HUTCH_EIN_USE,
                           "port %u of the host is %s; choose another, or 0 for any free one",
                           wanted, errno == EACCES ? "for root only" : "taken");
    return hutch__fail_errno(err, "cannot listen on 127.0.0.1:%u", wanted);
}

int hutch_forward_new(hutch_forward **out, hutch_sandbox *sandbox, unsigned port,
                      const hutch_forward_options *options, hutch_error **err)
{
    HUTCH_AUTO(hutch_forward) forward = malloc(sizeof(*forward));
    if (!forward)
        return hutch__fail_memory(err);
    *forward = (hutch_forward){ sandbox, .port = port, .listener = -1, .wake = { -1, -1 } };
    HUTCH_TRY(hutch__sized_copy(&forward->options, sizeof(forward->options), options, err));
    HUTCH_TRY(hutch__port_check(port, err));
    if (forward->options.host_port)
        HUTCH_TRY(hutch__port_check(forward->options.host_port, err));
    HUTCH_TRY(hutch__guest_check(sandbox, "a forwarded port", err));
    if (hutch__wake_pipe(forward->wake) < 0)
        return hutch__fail_errno(err, "cannot forward a port");
    HUTCH_TRY(listen_on_loopback(forward, err));
    *out = HUTCH_TAKE(forward);
    return 0;
}

unsigned hutch_forward_host_port(const hutch_forward *forward)
{
    return (unsigned)forward->options.host_port;
}

void hutch_forward_free(hutch_forward *forward)
{
    if (!forward)
        return;
    hutch__close(&forward->listener);
    hutch__close(&forward->wake[0]);
    hutch__close(&forward->wake[1]);
    free(forward);
}

/* A reset tells the client that what it has is not the whole answer. */
static void hang_up(struct client *client, bool in_order)
{
    if (!in_order)
        setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
                   sizeof(struct linger));
    hutch__close(&client->socket);
    hutch_connection_free(client->connection);
}

static void *relay(void *argument)
{
    struct client *client = argument;
    hang_up(client, hutch_connection_relay(client->connection, client->socket, NULL) == 0);
    atomic_store(&client->finished, true);
    hutch__write_all(client->wake_fd, "", 1);
    return NULL;
}

static int start_relay(struct client *client, hutch_error **err)
{
    int cause = errno = hutch__thread_start(&client->thread, THREAD_STACK_BYTES, relay, client);
    return cause ? hutch__fail_errno(err, "cannot start a thread for the connection") : 0;
}

static int admit(hutch_forward *forward, hutch_error **err)
{
    HUTCH_AUTO_FREE struct client *client = calloc(1, sizeof(*client));
    if (client)
        client->socket = hutch__accept(forward->listener);
    if (!client || client->socket < 0) {
        if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)
            return 0;
        int r = hutch__fail_errno(err, "cannot accept a connection");
        hutch__cancel_sleep(forward->options.cancel, ACCEPT_RETRY_MS, NULL);
        return r;
    }
    client->wake_fd = forward->wake[1];
    setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    int r = hutch_connection_open(&client->connection, forward->sandbox, forward->port,
                                  forward->options.cancel, err);
    if (r == 0)
        r = start_relay(client, err);
    if (r < 0)
        hang_up(client, false);
    else
        hutch__list_add(&forward->clients, &HUTCH_TAKE(client)->node);
    return r;
}

static void join_clients(hutch_forward *forward, bool all)
{
    char wakes[CLIENTS_MAX];
    if (read(forward->wake[0], wakes, sizeof(wakes)) <= 0 && !all)
        return;
    LIST_EACH(client, client, &forward->clients) {
        if (!all && !atomic_load(&client->finished))
            continue;
        pthread_join(client->thread, NULL);
        hutch__list_remove(&forward->clients, &client->node);
        free(client);
    }
}

static int serve_once(hutch_forward *forward, hutch_error **err)
{
    const hutch_forward_options *options = &forward->options;
    struct pollfd fds[] = {
        { forward->clients.count < CLIENTS_MAX ? forward->listener : -1, POLLIN },
        { forward->wake[0], POLLIN },
        { hutch__cancel_fd(options->cancel), POLLIN },
    };
    poll(fds, HUTCH_COUNT(fds), -1);
    join_clients(forward, false);
    HUTCH_AUTO(hutch_error) refusal = NULL;
    int r = fds[0].revents ? admit(forward, &refusal) : 0;
    /* These are for good, and no connection outlasts them. */
    if (r == HUTCH_EDESTROYED || r == HUTCH_ENOT_FOUND || r == HUTCH_EUNSUPPORTED)
        return hutch__fail(err, r, "%s", hutch_error_message(refusal));
    if (r < 0 && r != HUTCH_ECANCELLED && options->on_refused)
        options->on_refused(options->user_data, refusal);
    return 0;
}

int hutch_forward_serve(hutch_forward *forward, hutch_error **err)
{
    int r = 0;
    while (r == 0 && !hutch_cancel_triggered(forward->options.cancel))
        r = serve_once(forward, err);
    join_clients(forward, true);
    return r;
}
