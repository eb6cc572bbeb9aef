#include "programs/gateway/upstream.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/json/base64.h"
#include "programs/gateway/http/reader.h"
#include "programs/gateway/net/dial.h"

#define HTTP_SCHEME "http://"

enum { TUNNEL_ANSWER_MS = 30000 };

static const char *first_variable(const char *name, const char *other_name)
{
    const char *value = getenv(name);
    if (!value || !*value)
        value = getenv(other_name);
    return value && *value ? value : NULL;
}

/* As in curl and Go, a name also stands for every name below it. */
static bool is_in_no_proxy_entry(const struct hutch__host *host, const char *text, size_t length)
{
    if (length == 1 && *text == '*')
        return true;
    size_t dot = *text == '.';
    struct hutch__host entry;
    if (hutch__range_parse(text, length, &entry.range))
        return host->is_address && hutch__range_contains(&entry.range, &host->range);
    if (!hutch__host_pattern_parse(text + dot, length - dot, &entry) ||
        (entry.port && entry.port != host->port))
        return false;
    if (hutch__host_matches(&entry, host))
        return true;
    entry.is_wildcard = !entry.is_address;
    return hutch__host_matches(&entry, host);
}

/* Returns the URL of the proxy for that host, or NULL. */
static const char *find_proxy(const struct hutch__host *host, enum upstream_use use)
{
    if (hutch__host_is_loopback(host))
        return NULL;
    const char *entry = first_variable("no_proxy", "NO_PROXY");
    for (size_t length; entry && *(entry += strspn(entry, ", ")); entry += length) {
        length = strcspn(entry, ", ");
        if (is_in_no_proxy_entry(host, entry, length))
            return NULL;
    }
    return use == UPSTREAM_TUNNEL ? first_variable("https_proxy", "HTTPS_PROXY")
                                  : first_variable("http_proxy", "HTTP_PROXY");
}

bool upstream_has_proxy(const struct hutch__host *host, enum upstream_use use)
{
    return find_proxy(host, use) != NULL;
}

static const char *skip_scheme(const char *url)
{
    return strncasecmp(url, HTTP_SCHEME, strlen(HTTP_SCHEME)) == 0 ? url + strlen(HTTP_SCHEME)
                                                                   : url;
}

void upstream_write_credentials(const struct hutch__host *host, enum upstream_use use,
                                struct hutch__buf *out)
{
    const char *url = find_proxy(host, use);
    const char *end = url ? strrchr(url, '@') : NULL;
    if (!end)
        return;
    HUTCH_AUTO_BUF struct hutch__buf plain = { 0 };
    for (const char *each = skip_scheme(url); each < end; each++) {
        char byte = *each;
        if (byte == '%' && isxdigit((unsigned char)each[1]) && isxdigit((unsigned char)each[2])) {
            byte = (char)strtol((char[]){ each[1], each[2], 0 }, NULL, 16);
            each += 2;
        }
        hutch__buf_append(&plain, &byte, 1);
    }
    if (!strchr(hutch__buf_text(&plain), ':'))
        hutch__buf_append(&plain, ":", 1);
    json_auto_t *encoded = plain.failed ? NULL : hutch__base64_encode(plain.data, plain.length);
    if (encoded)
        hutch__buf_printf(out, "Proxy-Authorization: Basic %s\r\n", json_string_value(encoded));
    else
        out->failed = true;
}

void upstream_write_authority(const struct hutch__host *host, struct hutch__buf *out)
{
    if (host->is_address && host->range.is_ipv6)
        hutch__buf_printf(out, "[%s]:%u", host->name, host->port);
    else
        hutch__buf_printf(out, "%s:%u", host->name, host->port);
}

/* The messages go into the sandbox, so they never quote the URL, which may hold a password. */
static bool connect_to_proxy(const char *url, struct peer *out, struct refusal *refusal)
{
    const char *start = strrchr(url, '@') ? strrchr(url, '@') + 1 : skip_scheme(url);
    struct hutch__host proxy;
    if (strstr(skip_scheme(url), "://") || !hutch__host_parse(start, strcspn(start, "/"), &proxy))
        return refuse(
            refusal, STATUS_BAD_GATEWAY,
            "the host's proxy is not of the form http://[USER:PASSWORD@]HOST:PORT; on the "
            "host, change or unset https_proxy and http_proxy, and start the sandbox again");
    if (!proxy.port)
        proxy.port = 80;
    struct refusal failure = { 0 };
    *out = peer_of_socket(dial(NULL, &proxy, &failure));
    return out->fd >= 0 ||
           refuse(refusal, STATUS_BAD_GATEWAY, "the host's proxy %s port %u does not answer (%s)",
                  proxy.name, proxy.port, failure.cause);
}

static bool open_tunnel(struct peer *proxy, const struct hutch__host *host, struct refusal *refusal)
{
    HUTCH_AUTO_BUF struct hutch__buf authority = { 0 };
    upstream_write_authority(host, &authority);
    hutch__buf_printf(&proxy->out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n",
                      hutch__buf_text(&authority), hutch__buf_text(&authority));
    upstream_write_credentials(host, UPSTREAM_TUNNEL, &proxy->out);
    hutch__buf_printf(&proxy->out, "\r\n");

    AUTO_READER answer = { 0 };
    reader_begin_response(&answer, true);
    uint64_t deadline_ms = hutch__now_ms() + TUNNEL_ANSWER_MS;
    while (!answer.has_head) {
        if (!peer_await_bytes(proxy, 1, deadline_ms))
            return refuse(refusal, STATUS_BAD_GATEWAY, "the host's proxy gave no answer");
        if (!reader_feed(&answer, &proxy->in, refusal))
            return false;
    }
    if (answer.parser.status_code / 100 != 2)
        return refuse(refusal, STATUS_BAD_GATEWAY, "the host's proxy answered %d %s",
                      answer.parser.status_code, hutch__buf_text(&answer.title));
    return true;
}

bool upstream_connect(const struct policy *policy, const struct hutch__host *host,
                      enum upstream_use use, struct peer *server, struct refusal *refusal)
{
    if (!policy_allows_host(policy, host))
        return refuse(refusal, STATUS_FORBIDDEN, HUTCH_PHRASE_NOT_ALLOWED);
    const char *proxy = find_proxy(host, use);
    if (!proxy) {
        *server = peer_of_socket(dial(policy, host, refusal));
        return server->fd >= 0;
    }
    /* Behind a proxy, this machine often cannot resolve names. So the proxy does that, and only an
     * address that the sandbox has spelled out can be checked. */
    if (host->is_address && !dial_check_address(policy, host, &host->range, refusal))
        return false;
    return connect_to_proxy(proxy, server, refusal) &&
           (use == UPSTREAM_PLAIN_HTTP || open_tunnel(server, host, refusal));
}
