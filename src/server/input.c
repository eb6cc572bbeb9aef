#include "server/input.h"

#include <ctype.h>
#include <string.h>

enum {
    READ_CHUNK = 256 << 10,
    /* This much of each end of an oversized line is kept, so that its id can be found. */
    KEPT_END_BYTES = 256,
    ID_SEARCH_BYTES = 128,
    /* A byte order mark and the end of the line do not count towards the size of a message. */
    LINE_OVERHEAD_BYTES = 8,
    /* A parsed value takes at most this much memory, apart from its text. */
    VALUE_BYTES = 320,
};

static void deliver_line(struct line_reader *reader, size_t length)
{
    const char *start = reader->pending.data;
    const char *end = start + length;
    /* Some clients begin with a UTF-8 byte order mark. */
    if (length >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0)
        start += 3;
    /* This trims trailing white space. NUL is excluded because strchr() would match it. */
    while (end > start && end[-1] && strchr(" \t\r\n", end[-1]))
        end--;
    if (end > start)
        reader->on_line(start, (size_t)(end - start),
                        reader->is_oversized || end - start > MESSAGE_BYTES_MAX);
    hutch__buf_consume(&reader->pending, length);
    reader->searched_bytes = 0;
    reader->is_oversized = false;
}

bool line_reader_read(struct line_reader *reader)
{
    struct hutch__buf *pending = &reader->pending;
    char *room = hutch__buf_reserve(pending, READ_CHUNK);
    ssize_t got = room ? read(STDIN_FILENO, room, READ_CHUNK) : 0;
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return true;
    if (got <= 0) {
        if (pending->length)
            deliver_line(reader, pending->length);
        return false;
    }
    hutch__buf_commit(pending, (size_t)got);
    for (;;) {
        const char *newline = memchr(pending->data + reader->searched_bytes, '\n',
                                     pending->length - reader->searched_bytes);
        if (!newline)
            break;
        deliver_line(reader, (size_t)(newline + 1 - pending->data));
    }
    /* The line is too long, so its middle is discarded and only its two ends are kept. */
    if (pending->length > MESSAGE_BYTES_MAX + LINE_OVERHEAD_BYTES) {
        memmove(pending->data + KEPT_END_BYTES, pending->data + pending->length - KEPT_END_BYTES,
                KEPT_END_BYTES);
        pending->length = (size_t)2 * KEPT_END_BYTES;
        reader->is_oversized = true;
    }
    reader->searched_bytes = pending->length;
    /* The memory that a large message needed is given back. */
    if (!pending->length && pending->capacity > (size_t)8 * READ_CHUNK)
        hutch__buf_clear(pending);
    return true;
}

/* Every value but the outermost follows a comma, or is the first in its brackets. */
size_t message_count_values(const char *line, size_t length)
{
    size_t count = 1;
    bool in_string = false;
    bool after_opening = false;
    for (size_t i = 0; i < length; i++) {
        char byte = line[i];
        if (in_string) {
            if (byte == '\\')
                i++;
            in_string = byte != '"';
        } else if (!isspace((unsigned char)byte)) {
            if (byte == ',' || (after_opening && byte != ']' && byte != '}'))
                count++;
            after_opening = byte == '[' || byte == '{';
            in_string = byte == '"';
        }
    }
    return count;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser allows 2048 levels */
size_t message_memory_bytes(json_t *value)
{
    size_t bytes = VALUE_BYTES + json_string_length(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        bytes += message_memory_bytes(json_array_get(value, i));
    for (void *i = json_object_iter(value); i; i = json_object_iter_next(value, i))
        bytes += json_object_iter_key_len(i) + message_memory_bytes(json_object_iter_value(i));
    return bytes;
}

/* Parses the start or the end of a message as a complete object, by replacing the comma at
 * `comma_index` with `brace`. Returns the object's id as a new reference, or NULL. */
static json_t *id_in_fragment(const char *fragment, size_t length, size_t comma_index, char brace)
{
    if (fragment[comma_index] != ',')
        return NULL;
    char text[ID_SEARCH_BYTES];
    memcpy(text, fragment, length);
    text[comma_index] = brace;
    json_auto_t *object = json_loadb(text, length, 0, NULL);
    json_t *id = json_object_get(object, "id");
    return json_is_string(id) || json_is_number(id) ? json_incref(id) : NULL;
}

/* Clients put the id before or after the params, so it is near one end of the line. */
json_t *message_recover_id(const char *line, size_t length)
{
    for (size_t count = 2; count < HUTCH_MIN(length, ID_SEARCH_BYTES); count++) {
        json_t *id = id_in_fragment(line, count + 1, count, '}');
        if (!id)
            id = id_in_fragment(line + length - count, count, 0, '{');
        if (id)
            return id;
    }
    return NULL;
}
