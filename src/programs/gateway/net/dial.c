#include "programs/gateway/net/dial.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"

/* An address that does not answer, such as one in a broken IPv6 network, delays the next attempt by
 * only HEAD_START_MS (RFC 8305). */
enum { ATTEMPTS_MAX = 16, HEAD_START_MS = 250, CONNECT_MS = 10000 };

struct race {
    struct pollfd attempts[ATTEMPTS_MAX];
    nfds_t count;
    int last_error;
};

static void race_clear(struct race *race)
{
    for (nfds_t i = 0; i < race->count; i++)
        hutch__close(&race->attempts[i].fd);
}

static void start_attempt(struct race *race, const struct addrinfo *address)
{
    HUTCH_AUTO_CLOSE int fd = hutch__stream_socket(address->ai_family);
    if (fd < 0 || hutch__set_nonblocking(fd) < 0 ||
        (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)) {
        race->last_error = errno;
        return;
    }
    race->attempts[race->count++] = (struct pollfd){ .fd = hutch__take_fd(&fd), .events = POLLOUT };
}

/* Returns the first socket that connects. It gives up after that time, or once all have failed. */
static int await_winner(struct race *race, int timeout_ms)
{
    while (race->count) {
        if (poll(race->attempts, race->count, timeout_ms) == 0) {
            race->last_error = ETIMEDOUT;
            return -1;
        }
        for (nfds_t i = race->count; i-- > 0;) {
            if (!race->attempts[i].revents)
                continue;
            HUTCH_AUTO_CLOSE int fd = race->attempts[i].fd;
            race->attempts[i] = race->attempts[--race->count];
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &race->last_error, &(socklen_t){ sizeof(int) });
            if (!race->last_error)
                return hutch__take_fd(&fd);
        }
    }
    return -1;
}

bool dial_check_address(const struct policy *policy, const struct hutch__host *host,
                        const struct hutch__range *address, struct refusal *refusal)
{
    if (policy_allows_address(policy, host, address))
        return true;
    return refuse(
        refusal, STATUS_FORBIDDEN, "its address %s is private or this machine's, and is %s",
        hutch__address_text(address).text,
        policy->listed_host_count ? "not itself in allowHosts for that port, or in allowPrivate"
                                  : "not in allowPrivate");
}

static int connect_to_any(const struct policy *policy, const struct hutch__host *host,
                          const struct addrinfo *addresses, struct refusal *refusal)
{
    HUTCH_CLEANUP(race_clear) struct race race = { 0 };
    struct refusal closed = { 0 };
    int fd = -1;
    for (const struct addrinfo *each = addresses; each && fd < 0 && race.count < ATTEMPTS_MAX;
         each = each->ai_next) {
        struct hutch__range address;
        if (!hutch__range_of_socket_address(each->ai_addr, &address) ||
            (policy && !dial_check_address(policy, host, &address, &closed)))
            continue;
        start_attempt(&race, each);
        fd = await_winner(&race, HEAD_START_MS);
    }
    if (fd < 0)
        fd = await_winner(&race, CONNECT_MS);
    if (fd < 0 && !race.last_error && closed.status)
        *refusal = closed;
    else if (fd < 0)
        refuse(refusal, STATUS_BAD_GATEWAY, "%s", strerror(race.last_error));
    return fd;
}

int dial(const struct policy *policy, const struct hutch__host *host, struct refusal *refusal)
{
    char port[sizeof("65535")];
    snprintf(port, sizeof(port), "%hu", (unsigned short)host->port);
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    struct addrinfo *addresses = NULL;
    int error = getaddrinfo(host->name, port, &hints, &addresses);
    if (error) {
        refuse(refusal, STATUS_BAD_GATEWAY, "%s", gai_strerror(error));
        return -1;
    }
    int fd = connect_to_any(policy, host, addresses, refusal);
    freeaddrinfo(addresses);
    if (fd >= 0) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    }
    return fd;
}
