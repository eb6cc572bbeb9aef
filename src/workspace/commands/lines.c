#include "workspace/commands/lines.h"

#include <string.h>

#include "base/text.h"

enum { ESC = 0x1b };

static bool is_text(unsigned char byte)
{
    return (byte >= ' ' && byte != 0x7f) || byte == '\t';
}

static void pass_on_line(struct hutch__lines *lines)
{
    struct hutch__buf *text = &lines->unfinished;
    if (!text->length)
        return;
    struct hutch__output_line line = { .text = text->data,
                                       .length = text->length,
                                       .start = lines->unfinished_start,
                                       .end = lines->offset };
    lines->on_line(lines->context, &line);
    hutch__buf_consume(text, text->length);
}

static void append(struct hutch__lines *lines, const unsigned char *bytes, size_t length)
{
    if (!lines->unfinished.length)
        lines->unfinished_start = lines->offset;
    hutch__buf_append(&lines->unfinished, bytes, length);
    lines->offset += length;
    lines->after_carriage_return = false;
}

/* Adds the text at the start of `bytes`, and returns how many bytes it took. */
static size_t add_text(struct hutch__lines *lines, const unsigned char *bytes, size_t length)
{
    struct hutch__buf *line = &lines->unfinished;
    if (lines->after_carriage_return)
        hutch__buf_consume(line, line->length);
    if (line->length >= HUTCH_LINE_PIECE_BYTES) {
        if (hutch__text_is_continuation((char)*bytes) &&
            hutch__text_incomplete_length(line->data, line->length)) {
            append(lines, bytes, 1);
            return 1;
        }
        pass_on_line(lines);
    }
    size_t room = HUTCH_MIN(length, HUTCH_LINE_PIECE_BYTES - line->length);
    size_t count = 0;
    while (count < room && is_text(bytes[count]))
        count++;
    append(lines, bytes, count);
    return count;
}

static void shorten(struct hutch__buf *text, size_t by)
{
    if (!by)
        return;
    text->length -= by;
    text->data[text->length] = '\0';
}

static void erase_character(struct hutch__buf *line)
{
    size_t length = HUTCH_MIN(line->length, 1);
    while (length < line->length && hutch__text_is_continuation(line->data[line->length - length]))
        length++;
    shorten(line, length);
}

/* Returns the parser's state after `byte`, by the grammar of escape sequences in ECMA-48. */
static enum hutch__escape_state next_state(enum hutch__escape_state state, unsigned char byte)
{
    if (byte == ESC)
        return HUTCH_AFTER_ESC;
    if (state == HUTCH_AFTER_ESC && byte == '[')
        return HUTCH_IN_CONTROL_SEQUENCE;
    if (state == HUTCH_AFTER_ESC && byte && strchr("]PX^_", byte))
        return HUTCH_IN_CONTROL_STRING;
    if (state == HUTCH_IN_CONTROL_STRING)
        return byte == '\a' ? HUTCH_IN_TEXT : HUTCH_IN_CONTROL_STRING;
    unsigned char first_final_byte = state == HUTCH_AFTER_ESC ? '0' : '@';
    if (byte >= ' ' && byte < first_final_byte)
        return state;
    return HUTCH_IN_TEXT;
}

static void add_control_byte(struct hutch__lines *lines, unsigned char byte)
{
    lines->offset++;
    if (lines->escape_state == HUTCH_IN_TEXT)
        lines->escape_length = 0;
    if (lines->escape_state != HUTCH_IN_TEXT || byte == ESC) {
        lines->escape_state = next_state(lines->escape_state, byte);
        lines->escape_length++;
    } else if (byte == '\r') {
        lines->after_carriage_return = true;
    } else if (byte == '\b') {
        erase_character(&lines->unfinished);
    }
}

void hutch__lines_add(struct hutch__lines *lines, const void *bytes, size_t length)
{
    const unsigned char *next = bytes;
    const unsigned char *end = next + length;
    while (next < end) {
        if (*next == '\n') {
            /* The end of a line ends any sequence, so that a stray ESC cannot hide all later
             * output. */
            lines->escape_state = HUTCH_IN_TEXT;
            append(lines, next++, 1);
            pass_on_line(lines);
        } else if (lines->escape_state == HUTCH_IN_TEXT && is_text(*next)) {
            next += add_text(lines, next, (size_t)(end - next));
        } else {
            add_control_byte(lines, *next++);
        }
    }
}

void hutch__lines_skip(struct hutch__lines *lines, uint64_t length)
{
    pass_on_line(lines);
    lines->offset += length;
    lines->escape_state = HUTCH_IN_TEXT;
}

void hutch__lines_finish(struct hutch__lines *lines, bool more_may_come)
{
    struct hutch__buf *line = &lines->unfinished;
    if (more_may_come && lines->escape_state != HUTCH_IN_TEXT) {
        lines->offset -= lines->escape_length;
    } else if (more_may_come) {
        size_t incomplete = hutch__text_incomplete_length(line->data, line->length);
        shorten(line, incomplete);
        lines->offset -= incomplete;
    }
    lines->escape_state = HUTCH_IN_TEXT;
    pass_on_line(lines);
}

void hutch__lines_clear(struct hutch__lines *lines)
{
    hutch__buf_clear(&lines->unfinished);
}
