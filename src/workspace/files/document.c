#include "workspace/files/document.h"

#include <string.h>

const char *hutch__line_end_bytes(enum hutch__line_end end)
{
    static const char *const bytes[] = { "\n", "\r\n", "\r", "" };
    return bytes[end];
}

const char *hutch__line_end_name(enum hutch__line_end end)
{
    static const char *const names[] = { "LF", "CRLF", "CR", "nothing" };
    return names[end];
}

static size_t count_byte(const char *bytes, size_t length, char byte)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += bytes[i] == byte;
    return count;
}

size_t hutch__count_newlines(const char *text, size_t length)
{
    return count_byte(text, length, '\n');
}

size_t hutch__document_count_ends(const struct hutch__document *document, enum hutch__line_end end)
{
    return count_byte(document->ends.data, document->ends.length, (char)end);
}

bool hutch__document_parse(struct hutch__document *document, const char *bytes, size_t length,
                           bool cr_ends_lines)
{
    /* Reserving also makes sure that neither buffer's data is NULL. */
    char *text = hutch__buf_reserve(&document->text, length);
    if (!text || !hutch__buf_reserve(&document->ends, 0))
        return false;
    size_t text_length = 0;
    for (size_t i = 0; i < length; i++) {
        char end = HUTCH_END_NONE;
        if (bytes[i] == '\n') {
            end = HUTCH_END_LF;
        } else if (bytes[i] == '\r' && i + 1 < length && bytes[i + 1] == '\n') {
            end = HUTCH_END_CRLF;
            i++;
        } else if (bytes[i] == '\r' && cr_ends_lines) {
            end = HUTCH_END_CR;
        }
        if (end == HUTCH_END_NONE) {
            text[text_length++] = bytes[i];
        } else {
            text[text_length++] = '\n';
            hutch__buf_append(&document->ends, &end, 1);
        }
    }
    hutch__buf_commit(&document->text, text_length);
    return !document->ends.failed;
}

void hutch__document_save(const struct hutch__document *document, struct hutch__buf *out)
{
    size_t length = document->text.length + hutch__document_count_ends(document, HUTCH_END_CRLF);
    char *room = hutch__buf_reserve(out, length);
    if (!room)
        return;
    const char *next_end = document->ends.data;
    for (size_t i = 0; i < document->text.length; i++) {
        if (document->text.data[i] != '\n') {
            *room++ = document->text.data[i];
            continue;
        }
        if (*next_end != HUTCH_END_LF)
            *room++ = '\r';
        if (*next_end != HUTCH_END_CR)
            *room++ = '\n';
        next_end++;
    }
    hutch__buf_commit(out, length);
}

void hutch__document_clear(struct hutch__document *document)
{
    hutch__buf_clear(&document->text);
    hutch__buf_clear(&document->ends);
}
