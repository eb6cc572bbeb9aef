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
#include "base/text.h"
#include "programs/proxy/policy.h"
#include "programs/proxy/request.h"

enum { CONNECT_MS = 10000, LOG_MAX = 1 << 20 };

/* Sends an error response. The reason is in both the status line and the body, because some clients
 * show only one of them. */
static void send_error(hutch_connection *client, int status, const char *why)
{
    HUTCH_AUTO_FREE char *response = hutch__text_format(
        "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: close\r\n"
        "\r\n%s\n",
        status, why, strlen(why) + 1, why);
    if (!response)
        return;
    hutch_connection_write(client, response, strlen(response), HUTCH_WRITE_CLOSE, NULL);
    /* The rest of the request is read and discarded. Closing with an unread body would reset the
     * connection, and the client would lose the answer. */
    char discarded[4096];
    size_t got;
    while (hutch_connection_read(client, discarded, sizeof(discarded), &got, NULL) == 0 && got)
        continue;
}

static void refuse(hutch_connection *client, const struct settings *settings,
                   const struct destination *to, const char *cause)
{
    HUTCH_AUTO_CLOSE int log = open(settings->log, O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(log, "%s refused %s port %u: %s\n", hutch__timestamp_now().text, to->host, to->port,
            cause);
    if (lseek(log, 0, SEEK_CUR) > LOG_MAX)
        rename(settings->log, hutch__path("%s.old", settings->log).text);
    HUTCH_AUTO_FREE char *why =
        hutch__text_format("hutch refused %s port %u: %s", to->host, to->port, cause);
    send_error(client, 403, why ? why : cause);
}

static void refuse_address(hutch_connection *client, const struct settings *settings,
                           const struct destination *to, const struct addrinfo *address)
{
    char text[64] = "";
    getnameinfo(address->ai_addr, address->ai_addrlen, text, sizeof(text), NULL, 0, NI_NUMERICHOST);
    HUTCH_AUTO_FREE char *cause =
        hutch__text_format("its address %s is private or this machine's, and is not itself in "
                           "allowHosts for that port",
                           text);
    refuse(client, settings, to, cause ? cause : "its address is not allowed");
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

static void free_addresses(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

/* Returns a socket, or -1 after it has answered the client with the reason. The host name is
 * resolved only once, so a second DNS answer cannot replace the addresses that were checked. */
static int connect_if_allowed(hutch_connection *client, const struct settings *settings,
                              const struct destination *to)
{
    if (!policy_allows_host(settings->rules, to->host, to->port)) {
        refuse(client, settings, to, "it is not in allowHosts");
        return -1;
    }
    HUTCH_CLEANUP(free_addresses) struct addrinfo *addresses = NULL;
    char port[sizeof("4294967295")];
    snprintf(port, sizeof(port), "%u", to->port);
    int failure =
        getaddrinfo(to->host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &addresses);
    for (const struct addrinfo *each = addresses; each; each = each->ai_next) {
        if (!policy_allows_address(settings->rules, each->ai_addr, to->port)) {
            refuse_address(client, settings, to, each);
            return -1;
        }
    }
    int fd = -1;
    for (const struct addrinfo *each = addresses; each && fd < 0; each = each->ai_next)
        fd = connect_to(each);
    if (fd >= 0)
        return fd;
    const char *cause = failure ? gai_strerror(failure) : strerror(errno);
    HUTCH_AUTO_FREE char *why =
        hutch__text_format("hutch cannot reach %s port %u: %s", to->host, to->port, cause);
    send_error(client, 502, why ? why : cause);
    return -1;
}

static enum request_state read_request(hutch_connection *client, struct request *request)
{
    HUTCH_AUTO_BUF struct hutch__buf head = { 0 };
    enum request_state state = REQUEST_INCOMPLETE;
    while (state == REQUEST_INCOMPLETE && !head.failed) {
        char chunk[4096];
        size_t got;
        if (hutch_connection_read(client, chunk, sizeof(chunk), &got, NULL) < 0 || !got)
            break;
        hutch__buf_append(&head, chunk, got);
        state = request_parse(hutch__buf_text(&head), head.length, request);
    }
    return state;
}

static void request_clear(struct request *request)
{
    hutch__buf_clear(&request->for_server);
}

void serve_connection(hutch_connection *client, const struct settings *settings)
{
    static const char established[] = "HTTP/1.1 200 Connected\r\n\r\n";
    HUTCH_CLEANUP(request_clear) struct request request = { .is_tunnel = false };
    enum request_state state = read_request(client, &request);
    if (state == REQUEST_MALFORMED)
        send_error(client, 400,
                   "hutch's proxy takes CONNECT HOST:PORT, or a request for an http:// URL");
    if (state != REQUEST_COMPLETE)
        return;
    HUTCH_AUTO_CLOSE int server = connect_if_allowed(client, settings, &request.to);
    if (server < 0)
        return;
    if (request.is_tunnel &&
        hutch_connection_write(client, established, strlen(established), 0, NULL) < 0)
        return;
    if (hutch__write_all(server, request.for_server.data, request.for_server.length) < 0)
        return;
    hutch_connection_relay(client, server, NULL);
}
