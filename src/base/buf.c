#include "base/buf.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static char *allocation(const struct hutch__buf *buf)
{
    return buf->data ? buf->data - buf->consumed : NULL;
}

static void rewind_to_start(struct hutch__buf *buf)
{
    if (!buf->consumed)
        return;
    buf->data = memmove(allocation(buf), buf->data, buf->length + 1);
    buf->consumed = 0;
}

char *hutch__buf_reserve(struct hutch__buf *buf, size_t length)
{
    /* This limit keeps the sums below from overflowing. */
    if (length > SIZE_MAX / 4 - buf->length)
        buf->failed = true;
    if (buf->failed)
        return NULL;
    size_t needed = buf->length + length + 1;
    if (buf->consumed + needed <= buf->capacity)
        return buf->data + buf->length;

    rewind_to_start(buf);
    /* Rewinding copies the content. Leaving spare room of the content's size makes that rare enough
     * to keep the total cost linear. */
    size_t capacity = needed + buf->length + 64;
    if (capacity > buf->capacity) {
        char *grown = realloc(buf->data, capacity);
        if (!grown) {
            buf->failed = true;
            return NULL;
        }
        buf->data = grown;
        buf->capacity = capacity;
        buf->data[buf->length] = '\0';
    }
    return buf->data + buf->length;
}

void hutch__buf_commit(struct hutch__buf *buf, size_t length)
{
    buf->length += length;
    buf->data[buf->length] = '\0';
}

void hutch__buf_append(struct hutch__buf *buf, const void *bytes, size_t length)
{
    char *room = length ? hutch__buf_reserve(buf, length) : NULL;
    if (!room)
        return;
    memcpy(room, bytes, length);
    hutch__buf_commit(buf, length);
}

void hutch__buf_printf(struct hutch__buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    HUTCH_AUTO_FREE char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        /* vasprintf() leaves the pointer undefined when it fails, so it must not be freed. */
        text = NULL;
        buf->failed = true;
        return;
    }
    hutch__buf_append(buf, text, (size_t)length);
}

void hutch__buf_consume(struct hutch__buf *buf, size_t length)
{
    if (!length)
        return;
    buf->data += length;
    buf->consumed += length;
    buf->length -= length;
    if (!buf->length)
        rewind_to_start(buf);
}

void hutch__buf_append_tail(struct hutch__buf *buf, const void *bytes, size_t length, size_t limit)
{
    size_t kept = HUTCH_MIN(length, limit);
    if (buf->length + kept > limit)
        hutch__buf_consume(buf, buf->length + kept - limit);
    hutch__buf_append(buf, (const char *)bytes + (length - kept), kept);
}

const char *hutch__buf_text(const struct hutch__buf *buf)
{
    return buf->data ? buf->data : "";
}

char *hutch__buf_take(struct hutch__buf *buf)
{
    if (!hutch__buf_reserve(buf, 0))
        return NULL;
    rewind_to_start(buf);
    char *text = buf->data;
    *buf = (struct hutch__buf){ 0 };
    return text;
}

void hutch__buf_clear(struct hutch__buf *buf)
{
    free(allocation(buf));
    *buf = (struct hutch__buf){ 0 };
}
