#include "programs/proxy/request.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

/* count_in() and count_until() are strspn() and strcspn() for text that stops at `end`, and may
 * hold NUL bytes. */

static size_t count_in(const char *text, const char *end, const char *set)
{
    const char *c = text;
    while (c < end && *c && strchr(set, *c))
        c++;
    return (size_t)(c - text);
}

static size_t count_until(const char *text, const char *end, const char *set)
{
    const char *c = text;
    while (c < end && !(*c && strchr(set, *c)))
        c++;
    return (size_t)(c - text);
}

static bool copy_host(const char *host, size_t length, struct destination *out)
{
    if (!length || length >= sizeof(out->host) || *host == '.')
        return false;
    for (size_t i = 0; i < length; i++) {
        bool is_upper_case = host[i] >= 'A' && host[i] <= 'Z';
        out->host[i] = (char)(is_upper_case ? host[i] - 'A' + 'a' : host[i]);
    }
    out->host[length] = '\0';
    return true;
}

/* Returns where the host ends, or NULL if there is no valid one. */
static const char *parse_host(const char *text, const char *end, struct destination *out)
{
    if (text < end && *text == '[') {
        const char *address = text + 1;
        size_t length = count_in(address, end, HUTCH_DIGITS "abcdefABCDEF:.");
        const char *bracket = address + length;
        if (bracket == end || *bracket != ']' || !memchr(address, ':', length))
            return NULL;
        return copy_host(address, length, out) ? bracket + 1 : NULL;
    }
    size_t length = count_in(text, end, HUTCH_ALPHANUMERIC "._-");
    bool has_final_dot = length && text[length - 1] == '.';
    return copy_host(text, has_final_dot ? length - 1 : length, out) ? text + length : NULL;
}

bool destination_parse(const char *text, size_t length, struct destination *out)
{
    const char *end = text + length;
    const char *rest = parse_host(text, end, out);
    if (!rest)
        return false;
    if (rest == end)
        return true;
    const char *digits = rest + 1;
    if (*rest != ':' || end - digits > 5 || digits + count_in(digits, end, HUTCH_DIGITS) != end)
        return false;
    out->port = 0;
    for (; digits < end; digits++)
        out->port = out->port * 10 + (unsigned)(*digits - '0');
    return out->port >= 1 && out->port <= 65535;
}

static bool starts_with(const char *text, const char *end, const char *word)
{
    return (size_t)(end - text) >= strlen(word) && strncasecmp(text, word, strlen(word)) == 0;
}

/* Copies the headers that are meant for the server. It fails on a line that the server might split
 * differently than we do. */
static bool copy_headers(const char *line, const char *end, struct hutch__buf *out)
{
    for (size_t length; line < end; line += length + 2) {
        length = count_until(line, end, "\r\n");
        size_t name_length = count_until(line, line + length, ": \t");
        if (!starts_with(line + length, end, "\r\n") || !name_length || line[name_length] != ':' ||
            memchr(line, '\0', length))
            return false;
        if (!starts_with(line, end, "Host:") && !starts_with(line, end, "Connection:") &&
            !starts_with(line, end, "Proxy-") && !starts_with(line, end, "Keep-Alive:"))
            hutch__buf_append(out, line, length + 2);
    }
    return true;
}

enum request_state request_parse(const char *bytes, size_t length, struct request *out)
{
    const char *head_end = memmem(bytes, length, "\r\n\r\n", 4);
    if (!head_end)
        return length < HEAD_MAX && !memmem(bytes, length, "\n\n", 2) ? REQUEST_INCOMPLETE
                                                                      : REQUEST_MALFORMED;
    const char *line_end = bytes + count_until(bytes, head_end, "\r\n");
    int method_length = (int)count_in(bytes, line_end, HUTCH_UPPER_CASE "-");
    if (!method_length || bytes[method_length] != ' ' ||
        !starts_with(line_end, head_end + 2, "\r\n") ||
        memchr(bytes, '\0', (size_t)(line_end - bytes)))
        return REQUEST_MALFORMED;
    const char *target = bytes + method_length + 1;
    out->is_tunnel = starts_with(bytes, line_end, "CONNECT ");
    if (!out->is_tunnel && !starts_with(target, line_end, "http://"))
        return REQUEST_MALFORMED;
    target += out->is_tunnel ? 0 : strlen("http://");
    int authority_length = (int)count_until(target, line_end, out->is_tunnel ? " " : "/? ");
    const char *path = target + authority_length;
    out->to.port = out->is_tunnel ? 0 : 80;
    if (!destination_parse(target, (size_t)authority_length, &out->to) || !out->to.port)
        return REQUEST_MALFORMED;
    if (!out->is_tunnel) {
        hutch__buf_printf(&out->for_server, "%.*s %s%.*s\r\nHost: %.*s\r\nConnection: close\r\n",
                          method_length, bytes, *path == '/' ? "" : "/", (int)(line_end - path),
                          path, authority_length, target);
        if (!copy_headers(line_end + 2, head_end + 2, &out->for_server))
            return REQUEST_MALFORMED;
        hutch__buf_append(&out->for_server, "\r\n", 2);
    }
    hutch__buf_append(&out->for_server, head_end + 4, length - (size_t)(head_end + 4 - bytes));
    return out->for_server.failed ? REQUEST_MALFORMED : REQUEST_COMPLETE;
}
