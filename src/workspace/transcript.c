#include "workspace/transcript.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    HEAD_BYTES = 10000,
    TAIL_BYTES = 20000,
    LINE_BYTES_MAX = 16 << 10,
    /* Where the middle of long output is left out, each edge of the gap is moved by at most this
     * much, so that it falls between two lines. */
    CUT_SEARCH_BYTES = 500,
    PROGRESS_EVERY_MS = 250,
    PROGRESS_BYTES = 200,
    ESC = 0x1b,
};

static bool is_utf8_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

void hutch__transcript_clear(struct hutch__transcript *transcript)
{
    hutch__buf_clear(&transcript->head);
    hutch__buf_clear(&transcript->tail);
    hutch__buf_clear(&transcript->line);
}

/* Adds text that is final, which means that a carriage return or a backspace can no longer change
 * it. */
static void commit_bytes(struct hutch__transcript *transcript, const char *bytes, size_t length)
{
    /* The head grows only while it holds all the output so far. */
    if (transcript->total_bytes == transcript->head.length)
        hutch__buf_append(&transcript->head, bytes,
                          HUTCH_MIN(length, HEAD_BYTES - transcript->head.length));
    /* The tail has room for the head too, so if the output is short enough to be shown in full, the
     * tail holds all of it. */
    hutch__buf_append_tail(&transcript->tail, bytes, length, HEAD_BYTES + TAIL_BYTES);
    transcript->total_bytes += length;
}

static void commit_line(struct hutch__transcript *transcript)
{
    commit_bytes(transcript, hutch__buf_text(&transcript->line), transcript->line.length);
    hutch__buf_consume(&transcript->line, transcript->line.length);
}

static void add_text(struct hutch__transcript *transcript, const char *bytes, size_t length)
{
    if (transcript->after_carriage_return && *bytes != '\n')
        hutch__buf_consume(&transcript->line, transcript->line.length);
    transcript->after_carriage_return = false;
    const char *unfinished_line = bytes + length;
    while (unfinished_line > bytes && unfinished_line[-1] != '\n')
        unfinished_line--;
    if (unfinished_line > bytes) {
        commit_line(transcript);
        commit_bytes(transcript, bytes, (size_t)(unfinished_line - bytes));
    }
    hutch__buf_append(&transcript->line, unfinished_line,
                      (size_t)(bytes + length - unfinished_line));
    if (transcript->line.length > LINE_BYTES_MAX)
        commit_line(transcript);
}

static void erase_character(struct hutch__buf *line)
{
    while (line->length) {
        line->length--;
        if (!is_utf8_continuation(line->data[line->length]))
            break;
    }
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

static bool is_text(unsigned char byte)
{
    return (byte >= ' ' && byte != 0x7f) || byte == '\n' || byte == '\t';
}

static void report_progress(struct hutch__transcript *transcript)
{
    const hutch_tool_options *options = transcript->options;
    if (!options->on_progress || hutch__now_ms() - transcript->reported_at_ms < PROGRESS_EVERY_MS)
        return;
    const struct hutch__buf *source =
        transcript->line.length ? &transcript->line : &transcript->tail;
    size_t end = source->length;
    while (end && source->data[end - 1] == '\n')
        end--;
    size_t start = end;
    while (start && source->data[start - 1] != '\n')
        start--;
    HUTCH_AUTO_BUF struct hutch__buf line = { 0 };
    hutch__text_append_utf8(&line, hutch__buf_text(source) + start,
                            HUTCH_MIN(end - start, PROGRESS_BYTES));
    if (!line.length)
        return;
    transcript->reported_at_ms = hutch__now_ms();
    options->on_progress(options->user_data, line.data);
}

void hutch__transcript_add(void *user_data, hutch_stream stream, const void *bytes, size_t length)
{
    (void)stream;
    struct hutch__transcript *transcript = user_data;
    const unsigned char *end = (const unsigned char *)bytes + length;
    for (const unsigned char *next = bytes; next < end;) {
        /* The end of a line ends any sequence, so that a stray ESC cannot hide all later output. */
        if (*next == '\n')
            transcript->escape_state = HUTCH_IN_TEXT;
        if (transcript->escape_state != HUTCH_IN_TEXT || *next == ESC) {
            transcript->escape_state = next_state(transcript->escape_state, *next++);
            continue;
        }
        const unsigned char *text_start = next;
        while (next < end && is_text(*next))
            next++;
        if (next > text_start) {
            add_text(transcript, (const char *)text_start, (size_t)(next - text_start));
            continue;
        }
        if (*next == '\r')
            transcript->after_carriage_return = true;
        else if (*next == '\b')
            erase_character(&transcript->line);
        next++;
    }
    report_progress(transcript);
}

void hutch__transcript_skip(struct hutch__transcript *transcript, uint64_t length)
{
    commit_line(transcript);
    hutch__buf_consume(&transcript->tail, transcript->tail.length);
    transcript->total_bytes += length;
    transcript->escape_state = HUTCH_IN_TEXT;
}

static size_t start_of_last_lines(const struct hutch__buf *text, uint64_t count)
{
    /* The search skips the last byte, since a newline there does not begin another line. */
    for (size_t start = text->length ? text->length - 1 : 0; start > 0; start--) {
        if (text->data[start - 1] == '\n')
            count--;
        if (count == 0)
            return start;
    }
    return 0;
}

/* Returns `start`, moved forward to the start of a line if one is near, or else to the start of a
 * UTF-8 character. */
static size_t align_tail_start(const struct hutch__buf *text, size_t start)
{
    const char *newline = memchr(hutch__buf_text(text) + start, '\n',
                                 HUTCH_MIN(text->length - start, CUT_SEARCH_BYTES));
    if (newline && newline + 1 < text->data + text->length)
        return (size_t)(newline + 1 - text->data);
    for (int i = 0; i < 3 && start < text->length && is_utf8_continuation(text->data[start]); i++)
        start++;
    return start;
}

/* Returns the length of `text`, shortened to the end of a line if one is near, or else to the end
 * of a UTF-8 character. */
static size_t align_head_end(const struct hutch__buf *text)
{
    for (size_t end = text->length; end && text->length - end < CUT_SEARCH_BYTES; end--)
        if (text->data[end - 1] == '\n')
            return end;
    return text->length - hutch__text_incomplete_length(text->data, text->length);
}

uint64_t hutch__transcript_write(struct hutch__transcript *transcript, uint64_t last_lines,
                                 struct hutch__buf *out)
{
    commit_line(transcript);
    const struct hutch__buf *tail = &transcript->tail;
    size_t start = last_lines ? start_of_last_lines(tail, last_lines) : 0;
    size_t head_length = 0;
    /* `start` is 0 if all lines were asked for, or if the tail has no more than `last_lines` lines.
     * If the tail has also lost the beginning of the output, it may start in the middle of a line.
     * The head is then shown before it, unless only the last lines were asked for. */
    if (!start && transcript->total_bytes > tail->length) {
        if (!last_lines)
            head_length = align_head_end(&transcript->head);
        if (head_length && tail->length > TAIL_BYTES)
            start = tail->length - TAIL_BYTES;
        start = align_tail_start(tail, start);
    }
    uint64_t omitted = transcript->total_bytes - head_length - (tail->length - start);
    hutch__buf_append(out, transcript->head.data, head_length);
    if (omitted) {
        if (head_length && transcript->head.data[head_length - 1] != '\n')
            hutch__buf_append(out, "\n", 1);
        hutch__buf_printf(out, "[%" PRIu64 " bytes left out]\n", omitted);
    }
    hutch__buf_append(out, hutch__buf_text(tail) + start, tail->length - start);
    if (transcript->head.failed || tail->failed || transcript->line.failed)
        out->failed = true;
    return omitted;
}
