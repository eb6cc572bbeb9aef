#include "server/lines.h"

#include <string.h>

enum {
    READ_CHUNK = 256 << 10,
    KEPT_END = 256,
};

static void take_line(struct lines *lines, size_t length)
{
    const char *start = lines->pending.data;
    const char *end = start + length;
    if (length >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0)
        start += 3;
    while (end > start && end[-1] && strchr(" \t\r\n", end[-1]))
        end--;
    if (end > start)
        lines->take(start, (size_t)(end - start), lines->is_oversized || end - start > MESSAGE_MAX);
    hutch__buf_consume(&lines->pending, length);
    lines->searched = 0;
    lines->is_oversized = false;
}

bool lines_read(struct lines *lines)
{
    struct hutch__buf *pending = &lines->pending;
    char *room = hutch__buf_reserve(pending, READ_CHUNK);
    ssize_t got = room ? read(STDIN_FILENO, room, READ_CHUNK) : 0;
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return true;
    if (got <= 0) {
        if (pending->length)
            take_line(lines, pending->length);
        return false;
    }
    hutch__buf_commit(pending, (size_t)got);
    for (const char *newline; (newline = memchr(pending->data + lines->searched, '\n',
                                                pending->length - lines->searched));)
        take_line(lines, (size_t)(newline + 1 - pending->data));
    if (pending->length > MESSAGE_MAX + 8) {
        memmove(pending->data + KEPT_END, pending->data + pending->length - KEPT_END, KEPT_END);
        pending->length = (size_t)2 * KEPT_END;
        lines->is_oversized = true;
    }
    lines->searched = pending->length;
    if (!pending->length && pending->capacity > (size_t)8 * READ_CHUNK)
        hutch__buf_clear(pending);
    return true;
}
