#include "programs/guest/requests/gateway_ports.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "wire/fence.h"

enum { GATEWAY_WAIT_MS = 5000 };

static struct port {
    int type;
    uint16_t number;
    int fd;
} ports[] = {
    [GATEWAY_PORT_PROXY] = { SOCK_STREAM, HUTCH_PROXY_PORT, -1 },
    [GATEWAY_PORT_CAPTURE] = { SOCK_STREAM, HUTCH_CAPTURE_PORT, -1 },
    [GATEWAY_PORT_QUERY] = { SOCK_DGRAM, HUTCH_QUERY_PORT, -1 },
};

static size_t hold_count;
static uint64_t close_at_ms = NEVER;

static bool open_port(struct port *port)
{
    HUTCH_AUTO_CLOSE int fd = socket(AF_INET, port->type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = loopback_at(port->number);
    bool is_tcp = port->type == SOCK_STREAM;
    if (is_tcp)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        (is_tcp && listen(fd, SOMAXCONN) < 0))
        return false;
    port->fd = hutch__take_fd(&fd);
    return true;
}

static void schedule_closing(void)
{
    close_at_ms = hold_count ? NEVER : hutch__now_ms() + GATEWAY_WAIT_MS;
}

bool gateway_ports_open(void)
{
    schedule_closing();
    for (size_t i = 0; i < HUTCH_COUNT(ports); i++)
        if (ports[i].fd < 0 && !open_port(&ports[i]))
            return false;
    return true;
}

void gateway_ports_fail(struct stream *stream)
{
    stream_fail(stream, HUTCH_FAILURE_IN_USE,
                "the sandbox cannot listen for its gateway on ports %d and %d (%s); leave those "
                "ports to it",
                HUTCH_PROXY_PORT, HUTCH_CAPTURE_PORT, strerror(errno));
}

int gateway_ports_hold(enum gateway_port port)
{
    hold_count++;
    return gateway_ports_open() ? fcntl(ports[port].fd, F_DUPFD_CLOEXEC, 0) : -1;
}

void gateway_ports_release(void)
{
    hold_count--;
    schedule_closing();
}

uint64_t gateway_ports_tick(void)
{
    if (close_at_ms == NEVER || hutch__now_ms() < close_at_ms)
        return close_at_ms;
    for (size_t i = 0; i < HUTCH_COUNT(ports); i++)
        hutch__close(&ports[i].fd);
    close_at_ms = NEVER;
    return NEVER;
}
