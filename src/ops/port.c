/* TCP connections to a port in a sandbox: a single one, or a forward.
 *
 * A forward listens on the host's loopback, and opens a connection for each client. The calling
 * thread accepts and connects, so that callbacks run on it. The other threads only relay bytes. */
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/fd.h"
#include "base/process/thread.h"
#include "base/sized.h"
#include "link/connection.h"
#include "ops/dispatch.h"

enum {
    CLIENTS_MAX = 256, /* further clients wait in the listener's queue */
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
    int wake[2]; /* a relay thread writes a byte here when it has finished */
    struct hutch__list clients;
};

HUTCH_DEFINE_AUTO(hutch_forward)

static int check_port(uint64_t port, hutch_error **err)
{
    if (!port || port > UINT16_MAX)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE,
                                   "%" PRIu64 " is not a valid port; give one from 1 to 65535",
                                   port);
    return 0;
}

int hutch_connection_open(hutch_connection **out, hutch_sandbox *sandbox, unsigned port,
                          hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_TRY(check_port(port, err));
    struct hutch__request *request;
    HUTCH_AUTO(hutch_connection) connection =
        hutch__connection_new(HUTCH_REQUEST_CONNECT, cancel, &request);
    if (!connection)
        return hutch__fail_memory(err);
    hutch__write_u16(&request->parameters, (uint16_t)port);
    struct hutch__dispatch dispatch = {
        .guest_feature = "a connection to a port",
        .code_if_stopped = HUTCH_EREFUSED,
        .exchange = hutch__connection_dial,
        .advice_if_lost = "no connection was made; try again",
    };
    HUTCH_TRY(hutch__dispatch(sandbox, request, &dispatch, err));
    *out = HUTCH_TAKE(connection);
    return 0;
}

static int fail_to_listen(unsigned port, hutch_error **err)
{
    if (errno == EADDRINUSE)
        return hutch__fail(err, HUTCH_EIN_USE,
                           "port %u of the host is taken; choose another, or 0 for any free one",
                           port);
    if (errno == EACCES)
        return hutch__fail(
            err, HUTCH_EDENIED,
            "port %u of the host is for root only; choose another, or 0 for any free one", port);
    return hutch__fail_errno(err, "cannot listen on 127.0.0.1:%u", port);
}

static int listen_on_loopback(hutch_forward *forward, hutch_error **err)
{
    unsigned requested_port = (unsigned)forward->options.host_port;
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)requested_port),
                                   .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof(address);
    int fd = hutch__tcp_socket();
    forward->listener = fd;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0 || hutch__set_nonblocking(fd) < 0)
        return fail_to_listen(requested_port, err);
    forward->options.host_port = ntohs(address.sin_port);
    return 0;
}

int hutch_forward_new(hutch_forward **out, hutch_sandbox *sandbox, unsigned port,
                      const hutch_forward_options *options, hutch_error **err)
{
    HUTCH_AUTO(hutch_forward) forward = malloc(sizeof(*forward));
    if (!forward)
        return hutch__fail_memory(err);
    *forward =
        (hutch_forward){ .sandbox = sandbox, .port = port, .listener = -1, .wake = { -1, -1 } };
    HUTCH_TRY(hutch__sized_copy(&forward->options, sizeof(forward->options), options, err));
    HUTCH_TRY(check_port(port, err));
    if (forward->options.host_port)
        HUTCH_TRY(check_port(forward->options.host_port, err));
    HUTCH_TRY(hutch__require_guest(sandbox, "a forwarded port", err));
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

static void disconnect_client(struct client *client)
{
    hutch__close(&client->socket);
    hutch_connection_free(client->connection);
}

/* Closes the socket with a TCP reset. Unlike an orderly close, that tells the client that the
 * response is incomplete. */
static void reset_client(struct client *client)
{
    struct linger no_linger = { .l_onoff = 1, .l_linger = 0 };
    setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &no_linger, sizeof(no_linger));
    disconnect_client(client);
}

static void *relay_thread(void *argument)
{
    struct client *client = argument;
    if (hutch_connection_relay(client->connection, client->socket, NULL) == 0)
        disconnect_client(client);
    else
        reset_client(client);
    atomic_store(&client->finished, true);
    hutch__write_all(client->wake_fd, "", 1);
    return NULL;
}

static int connect_client(hutch_forward *forward, struct client *client, hutch_error **err)
{
    HUTCH_TRY(hutch_connection_open(&client->connection, forward->sandbox, forward->port,
                                    forward->options.cancel, err));
    /* hutch__thread_start() returns its error number, but hutch__fail_errno() needs it in errno. */
    errno = hutch__thread_start(&client->thread, THREAD_STACK_BYTES, relay_thread, client);
    if (errno)
        return hutch__fail_errno(err, "cannot start a thread for the connection");
    return 0;
}

static int accept_client(hutch_forward *forward, hutch_error **err)
{
    HUTCH_AUTO_FREE struct client *client = calloc(1, sizeof(*client));
    /* If there is no memory, errno is ENOMEM, and that is handled like any failure to accept. */
    if (client)
        client->socket = hutch__accept(forward->listener);
    if (!client || client->socket < 0) {
        if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)
            return 0;
        int r = hutch__fail_errno(err, "cannot accept a connection");
        /* The listener is still readable, so without a pause the loop would spin. */
        hutch__cancel_sleep(forward->options.cancel, ACCEPT_RETRY_MS, NULL);
        return r;
    }
    client->wake_fd = forward->wake[1];
    setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    int r = connect_client(forward, client, err);
    if (r < 0) {
        reset_client(client);
        return r;
    }
    hutch__list_add(&forward->clients, &HUTCH_TAKE(client)->node);
    return 0;
}

static void join_client(hutch_forward *forward, struct client *client)
{
    pthread_join(client->thread, NULL);
    hutch__list_remove(&forward->clients, &client->node);
    free(client);
}

static void join_finished_clients(hutch_forward *forward)
{
    char wake_bytes[CLIENTS_MAX];
    if (read(forward->wake[0], wake_bytes, sizeof(wake_bytes)) <= 0)
        return;
    LIST_EACH(client, client, &forward->clients) {
        if (atomic_load(&client->finished))
            join_client(forward, client);
    }
}

static int serve_once(hutch_forward *forward, hutch_error **err)
{
    const hutch_forward_options *options = &forward->options;
    bool has_room = forward->clients.count < CLIENTS_MAX;
    struct pollfd fds[] = {
        { .fd = has_room ? forward->listener : -1, .events = POLLIN },
        { .fd = forward->wake[0], .events = POLLIN },
        { .fd = hutch__cancel_fd(options->cancel), .events = POLLIN },
    };
    poll(fds, HUTCH_COUNT(fds), -1);
    join_finished_clients(forward);
    if (!fds[0].revents)
        return 0;
    HUTCH_AUTO(hutch_error) refusal = NULL;
    int r = accept_client(forward, &refusal);
    /* These errors mean that the sandbox is gone or has no guest, so they end the forward. Any
     * earlier connection has then ended too. Its relay thread exits once the client has taken the
     * remaining bytes, and hutch_forward_serve() waits for that. */
    if (r == HUTCH_EDESTROYED || r == HUTCH_ENOT_FOUND || r == HUTCH_EUNSUPPORTED)
        return hutch__error_copy(err, refusal);
    if (r < 0 && r != HUTCH_ECANCELLED && options->on_refused)
        options->on_refused(options->user_data, refusal);
    return 0;
}

int hutch_forward_serve(hutch_forward *forward, hutch_error **err)
{
    int r = 0;
    while (r == 0 && !hutch_cancel_triggered(forward->options.cancel))
        r = serve_once(forward, err);
    LIST_EACH(client, client, &forward->clients) {
        join_client(forward, client);
    }
    return r;
}
