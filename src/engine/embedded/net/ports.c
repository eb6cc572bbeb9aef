#include "engine/embedded/net/ports.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/net/unix_socket.h"
#include "base/text.h"
#include "engine/embedded/net/network.h"

#define OPTION "publishedPorts"
#define EVERY_ADDRESS "0.0.0.0"

enum {
    /* slirp4netns needs a descriptor for each port, besides one for each connection. */
    PORTS_MAX = 512,
    /* The previous boot's slirp4netns may take this long to close its sockets. */
    PORT_RELEASE_WAIT_MS = 200,
};

/* One port of a published range. */
struct port {
    const char *address;
    unsigned host;
    unsigned inside;
    bool is_udp;
};

struct port_list {
    struct port *items;
    size_t count;
};

static void port_list_clear(struct port_list *ports)
{
    free(ports->items);
}

#define AUTO_PORT_LIST(name) HUTCH_CLEANUP(port_list_clear) struct port_list name = { 0 }

static int add_range(const struct hutch__call *call, const struct hutch__published_port *range,
                     struct port_list *ports, hutch_error **err)
{
    if (range->is_ipv6)
        return hutch__engine_refuse(call, err, OPTION,
                                    "its network has no IPv6; give an IPv4 address, or none");
    long count = (long)range->host.last - (long)range->host.first + 1;
    long inside_count = (long)range->inside.last - (long)range->inside.first + 1;
    if (count < 1 || inside_count != count)
        return hutch__engine_refuse(call, err, OPTION, "two ranges must rise, and be equally long");
    if (ports->count + (size_t)count > PORTS_MAX)
        return hutch__engine_refuse(call, err, OPTION, "it publishes at most %d ports; give fewer",
                                    PORTS_MAX);
    for (unsigned i = 0; i < (unsigned)count; i++)
        ports->items[ports->count++] = (struct port){ .address = range->address,
                                                      .host = range->host.first + i,
                                                      .inside = range->inside.first + i,
                                                      .is_udp = range->is_udp };
    return 0;
}

static int list_ports(const struct hutch__call *call, const struct hutch__network_spec *network,
                      struct port_list *out, hutch_error **err)
{
    if (!network->port_count)
        return 0;
    out->items = calloc(PORTS_MAX, sizeof(*out->items));
    if (!out->items)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < network->port_count; i++)
        HUTCH_TRY(add_range(call, &network->ports[i], out, err));
    return 0;
}

static bool addresses_overlap(const char *one, const char *other)
{
    return strcmp(one, other) == 0 || strcmp(one, EVERY_ADDRESS) == 0 ||
           strcmp(other, EVERY_ADDRESS) == 0;
}

static int check_for_conflict(const struct hutch__call *call, const struct port *one,
                              const struct port *other, hutch_error **err)
{
    if (one->is_udp != other->is_udp)
        return 0;
    if (one->host == other->host && addresses_overlap(one->address, other->address))
        return hutch__engine_refuse(call, err, OPTION,
                                    "port %u of the host is given twice; keep one", one->host);
    if (one->is_udp && one->inside == other->inside)
        return hutch__engine_refuse(call, err, OPTION,
                                    "UDP port %u inside could answer only one of the two host "
                                    "ports that lead to it; keep one",
                                    one->inside);
    return 0;
}

static int fail_taken(const struct port *port, hutch_error **err)
{
    return hutch__fail(err, HUTCH_EIN_USE,
                       "%s port %u of the host is taken; end what uses it, or publish another",
                       port->is_udp ? "UDP" : "TCP", port->host);
}

/* slirp4netns does not say why it cannot bind a port, and would silently share a UDP port with
 * another program. So hutch tries each port itself first. */
static int try_binding(const struct hutch__call *call, const struct port *port, hutch_error **err)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons((uint16_t)port->host) };
    inet_pton(AF_INET, port->address, &address.sin_addr);
    int type = port->is_udp ? SOCK_DGRAM : SOCK_STREAM;
    HUTCH_AUTO_CLOSE int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return hutch__fail_errno(err, "cannot check whether port %u is free", port->host);
    if (!port->is_udp)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    for (int waited_ms = 0;; waited_ms++) {
        if (bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
            return 0;
        if (errno == EACCES)
            return hutch__engine_refuse(
                call, err, OPTION, "port %u of the host is for root only; publish one above 1023",
                port->host);
        if (errno != EADDRINUSE)
            return hutch__fail(
                err, HUTCH_EINVALID,
                "cannot publish on %s (%s); give an address of this machine, or none",
                port->address, strerror(errno));
        if (waited_ms >= PORT_RELEASE_WAIT_MS)
            return fail_taken(port, err);
        usleep(1000);
    }
}

int hutch__ports_check(const struct hutch__call *call, const struct hutch__network_spec *network,
                       hutch_error **err)
{
    AUTO_PORT_LIST(ports);
    HUTCH_TRY(list_ports(call, network, &ports, err));
    for (size_t i = 0; i < ports.count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++)
            HUTCH_TRY(check_for_conflict(call, &ports.items[earlier], &ports.items[i], err));
        HUTCH_TRY(try_binding(call, &ports.items[i], err));
    }
    return 0;
}

/* Sends one request to the API of slirp4netns, and returns whether an answer came. */
static bool call_api(const struct hutch__call *call, const char *directory, const char *request,
                     char *answer, size_t answer_size)
{
    HUTCH_AUTO_CLOSE int fd = hutch__socket_connect(directory, HUTCH_NETWORK_API_SOCKET);
    if (fd < 0 || send(fd, request, strlen(request), MSG_NOSIGNAL) <= 0 ||
        shutdown(fd, SHUT_WR) < 0)
        return false;
    struct pollfd readable = { .fd = fd, .events = POLLIN };
    int timeout_ms = (int)HUTCH_MIN(call->timeout_ms, INT_MAX);
    while (poll(&readable, 1, timeout_ms) < 0 && errno == EINTR)
        continue;
    ssize_t length = read(fd, answer, answer_size - 1);
    if (length <= 0)
        return false;
    answer[length] = '\0';
    return true;
}

static int publish_port(const struct hutch__call *call, const char *directory,
                        const struct port *port, hutch_error **err)
{
    HUTCH_AUTO_FREE char *request =
        hutch__text_format("{\"execute\": \"add_hostfwd\", \"arguments\": {\"proto\": \"%s\", "
                           "\"host_addr\": \"%s\", \"host_port\": %u, \"guest_port\": %u}}",
                           port->is_udp ? "udp" : "tcp", port->address, port->host, port->inside);
    if (!request)
        return hutch__fail_memory(err);
    char answer[256];
    if (!call_api(call, directory, request, answer, sizeof(answer)))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "slirp4netns did not answer about port %u; run `hutch doctor`",
                           port->host);
    return strstr(answer, "\"return\"") ? 0 : fail_taken(port, err);
}

int hutch__ports_publish(const struct hutch__call *call, const char *directory,
                         const struct hutch__network_spec *network, hutch_error **err)
{
    AUTO_PORT_LIST(ports);
    HUTCH_TRY(list_ports(call, network, &ports, err));
    for (size_t i = 0; i < ports.count; i++)
        HUTCH_TRY(publish_port(call, directory, &ports.items[i], err));
    return 0;
}
