#include "programs/proxy/request.h"

#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

static size_t span(const char *text, const char *end, const char *set, bool inside)
{
    const char *c = text;
    while (c < end && (*c && strchr(set, *c)) == inside)
        c++;
    return (size_t)(c - text);
}

bool destination_parse(const char *text, size_t length, struct destination *out)
{
    const char *end = text + length;
    bool bracketed = length && *text == '[';
    text += bracketed;
    size_t count =
        span(text, end,
             bracketed ? DIGITS "abcdefABCDEF:."
                       : DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-",
             true);
    const char *rest = text + count;
    if (bracketed && (rest == end || *rest++ != ']' || !memchr(text, ':', count)))
        return false;
    count -= !bracketed && count && text[count - 1] == '.';
    if (!count || count >= sizeof(out->host) || *text == '.')
        return false;
    for (size_t i = 0; i < count; i++)
        out->host[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] | 0x20 : text[i]);
    out->host[count] = '\0';
    if (rest == end)
        return true;
    if (*rest++ != ':' || end - rest > 5 || rest + span(rest, end, DIGITS, true) != end)
        return false;
    for (out->port = 0; rest < end; rest++)
        out->port = out->port * 10 + (unsigned)(*rest - '0');
    return out->port >= 1 && out->port <= 65535;
}

static bool starts_with(const char *text, const char *end, const char *word)
{
    return (size_t)(end - text) >= strlen(word) && strncasecmp(text, word, strlen(word)) == 0;
}

/* False for a line that the server might divide in another way than we do. */
static bool copy_headers(const char *line, const char *end, struct hutch__buf *out)
{
    for (size_t length; line < end; line += length + 2) {
        length = span(line, end, "\r\n", false);
        size_t name = span(line, line + length, ": \t", false);
        if (!starts_with(line + length, end, "\r\n") || !name || line[name] != ':' ||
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
    const char *blank = memmem(bytes, length, "\r\n\r\n", 4);
    if (!blank)
        return length < HEAD_MAX && !memmem(bytes, length, "\n\n", 2) ? REQUEST_INCOMPLETE
                                                                      : REQUEST_MALFORMED;
    const char *line_end = bytes + span(bytes, blank, "\r\n", false);
    int method = (int)span(bytes, line_end, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-", true);
    if (!method || bytes[method] != ' ' || !starts_with(line_end, blank + 2, "\r\n") ||
        memchr(bytes, '\0', (size_t)(line_end - bytes)))
        return REQUEST_MALFORMED;
    const char *target = bytes + method + 1;
    out->is_tunnel = starts_with(bytes, line_end, "CONNECT ");
    if (!out->is_tunnel && !starts_with(target, line_end, "http://"))
        return REQUEST_MALFORMED;
    target += out->is_tunnel ? 0 : strlen("http://");
    int authority = (int)span(target, line_end, out->is_tunnel ? " " : "/? ", false);
    const char *path = target + authority;
    out->to.port = out->is_tunnel ? 0 : 80;
    if (!destination_parse(target, (size_t)authority, &out->to) || !out->to.port)
        return REQUEST_MALFORMED;
    if (!out->is_tunnel) {
        hutch__buf_printf(&out->onward, "%.*s %s%.*s\r\nHost: %.*s\r\nConnection: close\r\n",
                          method, bytes, *path == '/' ? "" : "/", (int)(line_end - path), path,
                          authority, target);
        if (!copy_headers(line_end + 2, blank + 2, &out->onward))
            return REQUEST_MALFORMED;
        hutch__buf_append(&out->onward, "\r\n", 2);
    }
    hutch__buf_append(&out->onward, blank + 4, length - (size_t)(blank + 4 - bytes));
    return out->onward.failed ? REQUEST_MALFORMED : REQUEST_WHOLE;
}
