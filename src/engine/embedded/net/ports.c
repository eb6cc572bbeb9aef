#include "engine/embedded/net/ports.h"

#include <arpa/inet.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "engine/embedded/net/network.h"
#include "engine/embedded/net/unix_socket.h"

#define EVERY_ADDRESS "0.0.0.0"

enum {
    PORTS_MAX = 512, /* slirp4netns has a descriptor for each, and for each connection */
    /* The last start's slirp4netns may still be closing its sockets. */
    CLOSING_MS = 200,
};

struct port {
    char address[INET_ADDRSTRLEN];
    unsigned host;
    unsigned inside;
    bool is_udp;
};

struct publisher {
    const struct hutch__call *call;
    const char *directory;
    int (*visit)(const struct publisher *publisher, const struct port *port, hutch_error **err);
};

/* Reads FIRST[-LAST] and what ends it, and gives the count. */
static long read_range(const char **text, unsigned *first)
{
    char *end;
    *first = (unsigned)strtoul(*text, &end, 10);
    long last = *end == '-' ? strtol(end + 1, &end, 10) : *first;
    *text = end + (*end != '\0');
    return last - *first + 1;
}

static int check_pair(const struct hutch__call *call, const struct port *one,
                      const struct port *other, hutch_error **err)
{
    bool overlap = strcmp(one->address, other->address) == 0 ||
                   strcmp(one->address, EVERY_ADDRESS) == 0 ||
                   strcmp(other->address, EVERY_ADDRESS) == 0;
    if (one->is_udp == other->is_udp && one->host == other->host && overlap)
        return hutch__refuse(
            call, "publishedPorts",
            hutch__path("port %u of the host is given twice; keep one", one->host).text, err);
    if (one->is_udp && other->is_udp && one->inside == other->inside)
        return hutch__refuse(
            call, "publishedPorts",
            hutch__path("UDP port %u inside could answer only one of its two; keep one",
                        one->inside)
                .text,
            err);
    return 0;
}

static int each_port(const struct publisher *publisher, const json_t *config, hutch_error **err)
{
    const struct hutch__call *call = publisher->call;
    long total = 0;
    struct port earlier[PORTS_MAX];
    size_t earlier_count = 0;
    size_t i;
    json_t *spec;
    json_array_foreach(json_object_get(config, "publishedPorts"), i, spec) {
        const char *text = json_string_value(spec);
        if (*text == '[')
            return hutch__refuse(call, "publishedPorts",
                                 "its network has no IPv6; give an IPv4 address, or none", err);
        struct port port = { EVERY_ADDRESS };
        if (strchr(text, '.')) {
            size_t length = strcspn(text, ":");
            snprintf(port.address, sizeof(port.address), "%.*s", (int)length, text);
            text += length + 1;
        }
        long count = read_range(&text, &port.host);
        if (count < 1 || read_range(&text, &port.inside) != count)
            return hutch__refuse(call, "publishedPorts",
                                 "two ranges must rise, and be equally long", err);
        if ((total += count) > PORTS_MAX)
            return hutch__refuse(call, "publishedPorts",
                                 "it publishes at most 512 ports; give fewer", err);
        port.is_udp = strcmp(text, "udp") == 0;
        if (port.is_udp && strncmp(port.address, "127.", 4) == 0)
            return hutch__refuse(call, "publishedPorts",
                                 "a sandbox cannot answer UDP to the host's loopback; give another "
                                 "address of the host",
                                 err);
        for (; count--; port.host++, port.inside++) {
            for (size_t k = 0; k < earlier_count; k++)
                HUTCH_TRY(check_pair(call, &earlier[k], &port, err));
            earlier[earlier_count++] = port;
            HUTCH_TRY(publisher->visit(publisher, &port, err));
        }
    }
    return 0;
}

static int fail_taken(const struct port *port, hutch_error **err)
{
    return hutch__fail(err, HUTCH_EIN_USE,
                       "%s port %u of the host is taken; end what uses it, or publish another",
                       port->is_udp ? "UDP" : "TCP", port->host);
}

/* slirp4netns does not say why it fails, and would share a UDP port without a word. */
static int try_binding(const struct publisher *publisher, const struct port *port,
                       hutch_error **err)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons((uint16_t)port->host) };
    inet_pton(AF_INET, port->address, &address.sin_addr);
    HUTCH_AUTO_CLOSE int fd =
        socket(AF_INET, (port->is_udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ !port->is_udp }, sizeof(int));
    for (int ms = 0; bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0; ms++) {
        if (errno == EACCES)
            return hutch__refuse(
                publisher->call, "publishedPorts",
                hutch__path("port %u of the host is for root only; publish one above 1023",
                            port->host)
                    .text,
                err);
        if (errno != EADDRINUSE)
            return hutch__fail(
                err, HUTCH_EINVALID,
                "cannot publish on %s (%s); give an address of this machine, or none",
                port->address, strerror(errno));
        if (ms >= CLOSING_MS)
            return fail_taken(port, err);
        usleep(1000);
    }
    return 0;
}

int hutch__ports_check(const struct hutch__call *call, const json_t *config, hutch_error **err)
{
    return each_port(&(struct publisher){ call, NULL, try_binding }, config, err);
}

static int ask_for(const struct publisher *publisher, const struct port *port, hutch_error **err)
{
    struct hutch__path request =
        hutch__path("{\"execute\": \"add_hostfwd\", \"arguments\": {\"proto\": \"%s\", "
                    "\"host_addr\": \"%s\", \"host_port\": %u, \"guest_port\": %u}}",
                    port->is_udp ? "udp" : "tcp", port->address, port->host, port->inside);
    HUTCH_AUTO_CLOSE int fd = hutch__socket_connect(publisher->directory, HUTCH_NETWORK_API);
    bool sent = fd >= 0 && send(fd, request.text, strlen(request.text), MSG_NOSIGNAL) > 0 &&
                shutdown(fd, SHUT_WR) == 0;
    int timeout_ms = (int)HUTCH_MIN(publisher->call->timeout_ms, INT_MAX);
    while (sent && poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms) < 0 && errno == EINTR)
        continue;
    char answer[256] = "";
    if (!sent || read(fd, answer, sizeof(answer) - 1) <= 0)
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "slirp4netns did not answer about port %u; run `hutch doctor`",
                           port->host);
    return strstr(answer, "\"return\"") ? 0 : fail_taken(port, err);
}

int hutch__ports_publish(const struct hutch__call *call, const char *directory,
                         const json_t *config, hutch_error **err)
{
    return each_port(&(struct publisher){ call, directory, ask_for }, config, err);
}
