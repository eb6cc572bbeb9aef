#include "programs/gateway/front/front.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/text.h"
#include "link/connection.h"
#include "programs/gateway/front/control.h"
#include "programs/gateway/front/supervisor.h"
#include "wire/gateway.h"

/* Further connections wait in the sandbox's listen queue. */
enum { CONNECTIONS_MAX = 256 };
enum { RETRY_PAUSE_US = 20000 };

static struct hutch__link *guest_link;
static atomic_int connection_count;

struct source {
    enum hutch__request_kind request;
    enum job_kind job;
};

struct accepted {
    hutch_connection *connection;
    enum job_kind job;
};

static void relay_to_worker(hutch_connection *connection, enum job_kind job)
{
    AUTO_JOB_SOCKETS sockets = supervisor_start_job(job);
    if (sockets.data >= 0)
        hutch__connection_relay(connection, sockets.data, job == JOB_QUERY ? 0 : sockets.end_marker,
                                NULL);
    hutch_connection_free(connection);
}

static void *run_connection(void *argument)
{
    HUTCH_AUTO_FREE struct accepted *accepted = argument;
    relay_to_worker(accepted->connection, accepted->job);
    connection_count--;
    return NULL;
}

/* Takes ownership of `connection`. */
static void start_connection(hutch_connection *connection, enum job_kind job)
{
    struct accepted *accepted = malloc(sizeof(*accepted));
    connection_count++;
    if (accepted) {
        *accepted = (struct accepted){ .connection = connection, .job = job };
        if (job_start_thread(run_connection, accepted))
            return;
    }
    connection_count--;
    free(accepted);
    hutch_connection_free(connection);
}

static void *accept_from(void *argument)
{
    const struct source *source = argument;
    for (;;) {
        hutch_connection *connection = NULL;
        int r = HUTCH_ELIMIT;
        if (source->job == JOB_QUERY || connection_count < CONNECTIONS_MAX)
            r = hutch__connection_accept(&connection, guest_link, source->request, NULL);
        if (!hutch__link_is_alive(guest_link))
            _exit(0);
        /* The guest of hutch 0.1.0 has only the proxy's port. */
        if (r == HUTCH_EUNSUPPORTED)
            return NULL;
        if (r < 0)
            usleep(RETRY_PAUSE_US);
        else if (source->job == JOB_QUERY)
            relay_to_worker(connection, source->job);
        else
            start_connection(connection, source->job);
    }
}

int front_run(const char *program, uint32_t window)
{
    static struct source sources[] = {
        { HUTCH_REQUEST_ACCEPT, JOB_PROXY_CONNECTION },
        { HUTCH_REQUEST_ACCEPT_CAPTURED, JOB_CAPTURED_CONNECTION },
        { HUTCH_REQUEST_ACCEPT_QUERY, JOB_QUERY },
    };
    for (int fd = HUTCH_GATEWAY_FD_LINK_READ; fd <= HUTCH_GATEWAY_FD_RELAY_ERRORS; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    struct hutch__transport transport = {
        .relay = { .in = HUTCH_GATEWAY_FD_LINK_WRITE,
                   .out = HUTCH_GATEWAY_FD_LINK_READ,
                   .errors = -1 },
        .window = window,
    };
    if (hutch__link_open(&guest_link, &transport, HUTCH_DURATION_MAX_MS, NULL, NULL) < 0)
        return 1;
    supervisor_init(program);
    for (size_t i = 0; i < HUTCH_COUNT(sources); i++)
        if (!job_start_thread(accept_from, &sources[i]))
            return 1;
    control_serve(HUTCH_GATEWAY_FD_CONTROL, guest_link);
}
