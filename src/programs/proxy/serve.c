#include "programs/proxy/serve.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "programs/proxy/policy.h"
#include "programs/proxy/request.h"

enum { CONNECT_MS = 10000, LOG_MAX = 1 << 20 };

/* Some clients show only the status line, and others only the body. */
static void answer(hutch_connection *client, int status, const char *why)
{
    struct hutch__path text = hutch__path(
        "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: close\r\n"
        "\r\n%s\n",
        status, why, strlen(why) + 1, why);
    hutch_connection_write(client, text.text, strlen(text.text), HUTCH_WRITE_CLOSE, NULL);
    /* Closing on an unread body would be a reset, which loses the answer. */
    for (size_t got = 1;
         got && hutch_connection_read(client, text.text, sizeof(text.text), &got, NULL) == 0;)
        continue;
}

static void refuse(hutch_connection *client, const struct settings *settings,
                   const struct destination *to, const char *cause)
{
    struct hutch__path why = hutch__path("hutch refused %s port %u: %s", to->host, to->port, cause);
    HUTCH_AUTO_CLOSE int log = open(settings->log, O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(log, "%s %s\n", hutch__timestamp_now().text, why.text + strlen("hutch "));
    if (lseek(log, 0, SEEK_CUR) > LOG_MAX)
        rename(settings->log, hutch__path("%s.old", settings->log).text);
    answer(client, 403, why.text);
}

static int connect_to(const struct addrinfo *address)
{
    HUTCH_AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM, 0);
    if (fd < 0 || hutch__set_nonblocking(fd) < 0 ||
        (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return -1;
    int cause = ETIMEDOUT;
    if (poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, CONNECT_MS) > 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof(cause) });
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    errno = cause;
    return cause ? -1 : hutch__take_fd(&fd);
}

static void forget_addresses(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

/* The name is resolved once, so the addresses that were checked are those that are tried. Without a
 * socket, the client has its answer. */
static int reach(hutch_connection *client, const struct settings *settings,
                 const struct destination *to)
{
    if (!policy_allows_host(settings->rules, to->host, to->port)) {
        refuse(client, settings, to, "it is not in allowHosts");
        return -1;
    }
    HUTCH_CLEANUP(forget_addresses) struct addrinfo *addresses = NULL;
    int failure = getaddrinfo(to->host, hutch__path("%u", to->port).text,
                              &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &addresses);
    for (const struct addrinfo *each = addresses; each; each = each->ai_next) {
        if (!policy_allows_address(settings->rules, each->ai_addr, to->port)) {
            char address[64] = "";
            getnameinfo(each->ai_addr, each->ai_addrlen, address, sizeof(address), NULL, 0,
                        NI_NUMERICHOST);
            refuse(client, settings, to,
                   hutch__path("its address %s is private or this machine's, and is not itself in "
                               "allowHosts for that port",
                               address)
                       .text);
            return -1;
        }
    }
    int fd = -1;
    for (const struct addrinfo *each = addresses; each && fd < 0; each = each->ai_next)
        fd = connect_to(each);
    if (fd < 0)
        answer(client, 502,
               hutch__path("hutch cannot reach %s port %u: %s", to->host, to->port,
                           failure ? gai_strerror(failure) : strerror(errno))
                   .text);
    return fd;
}

static enum request_state read_request(hutch_connection *client, struct request *request)
{
    HUTCH_AUTO_BUF struct hutch__buf head = { 0 };
    enum request_state state = REQUEST_INCOMPLETE;
    char chunk[4096];
    for (size_t got; state == REQUEST_INCOMPLETE && !head.failed &&
                     hutch_connection_read(client, chunk, sizeof(chunk), &got, NULL) == 0 && got;) {
        hutch__buf_append(&head, chunk, got);
        state = request_parse(hutch__buf_text(&head), head.length, request);
    }
    return state;
}

static void request_clear(struct request *request)
{
    hutch__buf_clear(&request->onward);
}

void serve_connection(hutch_connection *client, const struct settings *settings)
{
    static const char established[] = "HTTP/1.1 200 Connected\r\n\r\n";
    HUTCH_CLEANUP(request_clear) struct request request = { .is_tunnel = false };
    enum request_state state = read_request(client, &request);
    if (state == REQUEST_MALFORMED)
        answer(client, 400,
               "hutch's proxy takes CONNECT HOST:PORT, or a request for an http:// URL");
    HUTCH_AUTO_CLOSE int server =
        state == REQUEST_WHOLE ? reach(client, settings, &request.to) : -1;
    if (server < 0 ||
        (request.is_tunnel &&
         hutch_connection_write(client, established, strlen(established), 0, NULL) < 0) ||
        hutch__write_all(server, request.onward.data, request.onward.length) < 0)
        return;
    hutch_connection_relay(client, server, NULL);
}
