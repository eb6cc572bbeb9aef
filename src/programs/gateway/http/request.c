#include "programs/gateway/http/request.h"

#include <string.h>
#include <strings.h>

#include "programs/gateway/upstream.h"

enum { HTTP_PORT = 80, HTTPS_PORT = 443 };

/* The parts of a request's target. */
struct target {
    const char *authority; /* NULL if the target is only a path */
    size_t authority_length;
    bool is_https;
    const char *path; /* with the query; it may lack the leading slash */
};

static struct target split_target(const struct reader *request)
{
    const char *text = hutch__buf_text(&request->title);
    struct target target = { .path = text, .is_https = strncasecmp(text, "https://", 8) == 0 };
    if (request->parser.method == HTTP_CONNECT)
        target.authority = text;
    else if (target.is_https || strncasecmp(text, "http://", 7) == 0)
        target.authority = strstr(text, "//") + 2;
    else
        return target;
    target.authority_length = strcspn(target.authority, "/?");
    target.path = target.authority + target.authority_length;
    return target;
}

static bool names_host(const char *text, size_t length, const struct hutch__host *host)
{
    struct hutch__host named;
    return hutch__host_parse(text, length, &named) && hutch__host_matches(host, &named) &&
           (!named.port || named.port == host->port);
}

/* One server often serves many names, and hands a request to whichever of them Host names. */
static bool check_for_secret_host(const struct reader *request, const struct hutch__host *host,
                                  struct refusal *refusal)
{
    const char *named = reader_header(request, "Host");
    if (reader_count_headers(request, "Host") > 1)
        return refuse(refusal, STATUS_BAD_REQUEST, "the request has more than one Host header");
    if (named && !names_host(named, strlen(named), host))
        return refuse(refusal, STATUS_MISDIRECTED,
                      "the Host header says %.255s; it must name the host that is connected to",
                      named);
    if (request->parser.method == HTTP_TRACE)
        return refuse(refusal, STATUS_FORBIDDEN, "TRACE would echo the host's secret");
    return true;
}

static bool check_tunnel_target(const struct reader *request, const struct hutch__host *host,
                                struct refusal *refusal)
{
    struct target target = split_target(request);
    if (request->parser.method == HTTP_CONNECT)
        return refuse(refusal, STATUS_FORBIDDEN, "CONNECT is not passed on to it");
    if (target.authority ? names_host(target.authority, target.authority_length, host)
                         : target.path[0] == '/' || strcmp(target.path, "*") == 0)
        return true;
    return refuse(refusal, STATUS_MISDIRECTED,
                  "the request's target must be a path, or a URL of the host that is connected to");
}

static bool read_proxy_target(const struct reader *request, struct destination *out,
                              struct refusal *refusal)
{
    struct target target = split_target(request);
    struct hutch__host host;
    if (!target.authority || !hutch__host_parse(target.authority, target.authority_length, &host) ||
        (request->parser.method == HTTP_CONNECT && (!host.port || *target.path)))
        return refuse(refusal, STATUS_BAD_REQUEST,
                      "hutch's proxy takes CONNECT HOST:PORT, or a request for an http:// URL");
    if (!host.port)
        host.port = target.is_https ? HTTPS_PORT : HTTP_PORT;
    *out = (struct destination){ .host = host, .is_encrypted = target.is_https };
    return true;
}

bool request_find_destination(const struct reader *request, const struct policy *policy,
                              const struct destination *tunnel, struct destination *out,
                              struct refusal *refusal)
{
    *out = tunnel ? *tunnel : (struct destination){ 0 };
    if (tunnel ? !check_tunnel_target(request, &out->host, refusal)
               : !read_proxy_target(request, out, refusal))
        return false;
    return request->parser.method == HTTP_CONNECT || !policy_has_secret_for(policy, &out->host) ||
           check_for_secret_host(request, &out->host, refusal);
}

static void write_request_line(const struct reader *request, const struct hutch__host *host,
                               bool is_for_proxy, struct hutch__buf *out)
{
    const char *path = split_target(request).path;
    hutch__buf_printf(out, "%s ", llhttp_method_name(request->parser.method));
    if (is_for_proxy) {
        hutch__buf_printf(out, "http://");
        upstream_write_authority(host, out);
    }
    bool is_whole = path[0] == '/' || (path[0] == '*' && !is_for_proxy);
    hutch__buf_printf(out, "%s%s HTTP/1.%d\r\n", is_whole ? "" : "/", path,
                      request->parser.http_minor);
}

/* The gateway can find an echoed secret only in HTTP/1 and in WebSocket frames, and only without
 * compression. */
static bool would_hide_replies(const struct header *header)
{
    return header_is(header, "Accept-Encoding") || header_is(header, "Sec-WebSocket-Extensions") ||
           header_is(header, "HTTP2-Settings") ||
           (header_is(header, "Upgrade") && strcasecmp(header->value, "websocket") != 0);
}

/* If the target is a URL, that is what was checked, so Host is made to agree with it (RFC 9112). */
static void write_host(const struct reader *request, const struct hutch__host *host,
                       struct hutch__buf *out)
{
    struct target target = split_target(request);
    hutch__buf_printf(out, "Host: ");
    if (target.authority)
        hutch__buf_append(out, target.authority, target.authority_length);
    else if (reader_header(request, "Host"))
        hutch__buf_printf(out, "%s", reader_header(request, "Host"));
    else
        upstream_write_authority(host, out);
    hutch__buf_printf(out, "\r\n");
}

static bool write_headers(const struct reader *request, struct swap *swap, struct hutch__buf *out,
                          struct refusal *refusal)
{
    bool has_secret = policy_has_secret_for(swap->policy, swap->host);
    for (struct header each = { 0 }; next_header(&request->headers, &each);) {
        if (header_is(&each, "Host") || header_is(&each, "Proxy-Connection") ||
            header_is(&each, "Proxy-Authorization") || (has_secret && would_hide_replies(&each)))
            continue;
        hutch__buf_printf(out, "%s: ", each.name);
        if (!swap_header(swap, each.name, each.value, out, refusal))
            return false;
        hutch__buf_printf(out, "\r\n");
    }
    if (has_secret)
        hutch__buf_printf(out, "Accept-Encoding: identity\r\n");
    return true;
}

bool request_write_head(const struct reader *request, struct swap *swap, struct hutch__buf *out,
                        struct refusal *refusal)
{
    HUTCH_AUTO_BUF struct hutch__buf head = { 0 };
    bool is_for_proxy = !swap->is_encrypted && upstream_has_proxy(swap->host, UPSTREAM_PLAIN_HTTP);
    write_request_line(request, swap->host, is_for_proxy, &head);
    write_host(request, swap->host, &head);
    if (!write_headers(request, swap, &head, refusal))
        return false;
    if (is_for_proxy)
        upstream_write_credentials(swap->host, UPSTREAM_PLAIN_HTTP, &head);
    hutch__buf_printf(&head, "\r\n");
    if (head.failed)
        return refuse(refusal, STATUS_BAD_GATEWAY, "the gateway ran out of memory");
    hutch__buf_append(out, head.data, head.length);
    return true;
}

void request_write_body(struct reader *request, struct hutch__buf *out)
{
    if (!reader_is_chunked(request)) {
        hutch__buf_append(out, hutch__buf_text(&request->body), request->body.length);
        hutch__buf_consume(&request->body, request->body.length);
        return;
    }
    write_chunk(&request->body, out);
    if (!request->is_complete)
        return;
    hutch__buf_printf(out, "0\r\n");
    for (struct header each = { 0 }; next_header(&request->trailers, &each);)
        hutch__buf_printf(out, "%s: %s\r\n", each.name, each.value);
    hutch__buf_printf(out, "\r\n");
}
