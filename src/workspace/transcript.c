#include "workspace/transcript.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    HEAD_BYTES = 10000,
    TAIL_BYTES = 20000,
    LINE_BYTES_MAX = 16 << 10,
    /* How far a cut moves to fall between two lines. */
    CUT_SLACK = 500,
    PROGRESS_EVERY_MS = 250,
    PROGRESS_BYTES = 200,
    ESC = 0x1b,
};

enum { IN_TEXT, AFTER_ESC, IN_CONTROL_SEQUENCE, IN_STRING };

void hutch__transcript_clear(struct hutch__transcript *transcript)
{
    hutch__buf_clear(&transcript->head);
    hutch__buf_clear(&transcript->tail);
    hutch__buf_clear(&transcript->line);
}

static void keep(struct hutch__transcript *transcript, const char *bytes, size_t length)
{
    if (transcript->total_bytes == transcript->head.length)
        hutch__buf_append(&transcript->head, bytes,
                          HUTCH_MIN(length, HEAD_BYTES - transcript->head.length));
    hutch__buf_append_tail(&transcript->tail, bytes, length, HEAD_BYTES + TAIL_BYTES);
    transcript->total_bytes += length;
}

static void keep_line(struct hutch__transcript *transcript)
{
    keep(transcript, hutch__buf_text(&transcript->line), transcript->line.length);
    hutch__buf_consume(&transcript->line, transcript->line.length);
}

static void add_text(struct hutch__transcript *transcript, const char *bytes, size_t length)
{
    if (transcript->returned && *bytes != '\n')
        hutch__buf_consume(&transcript->line, transcript->line.length);
    transcript->returned = false;
    const char *rest = bytes + length;
    while (rest > bytes && rest[-1] != '\n')
        rest--;
    if (rest > bytes) {
        keep_line(transcript);
        keep(transcript, bytes, (size_t)(rest - bytes));
    }
    hutch__buf_append(&transcript->line, rest, (size_t)(bytes + length - rest));
    if (transcript->line.length > LINE_BYTES_MAX)
        keep_line(transcript);
}

static void erase_character(struct hutch__buf *line)
{
    while (line->length && (line->data[--line->length] & 0xc0) == 0x80)
        continue;
}

/* By ECMA-48. A line's end ends any sequence, so that a stray ESC cannot swallow the rest. */
static int next_state(int state, unsigned char byte)
{
    if (byte == ESC)
        return AFTER_ESC;
    if (state == AFTER_ESC && byte == '[')
        return IN_CONTROL_SEQUENCE;
    if (state == AFTER_ESC && byte && strchr("]PX^_", byte))
        return IN_STRING;
    if (state == IN_STRING)
        return byte == '\a' ? IN_TEXT : IN_STRING;
    return byte >= ' ' && byte < (state == AFTER_ESC ? '0' : '@') ? state : IN_TEXT;
}

static bool is_text(unsigned char byte)
{
    return (byte >= ' ' && byte != 0x7f) || byte == '\n' || byte == '\t';
}

static void report(struct hutch__transcript *transcript)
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
        if (*next == '\n')
            transcript->escape = IN_TEXT;
        if (transcript->escape != IN_TEXT || *next == ESC) {
            transcript->escape = next_state(transcript->escape, *next++);
            continue;
        }
        const unsigned char *run = next;
        while (next < end && is_text(*next))
            next++;
        if (next > run) {
            add_text(transcript, (const char *)run, (size_t)(next - run));
            continue;
        }
        transcript->returned |= *next == '\r';
        if (*next++ == '\b')
            erase_character(&transcript->line);
    }
    report(transcript);
}

void hutch__transcript_skip(struct hutch__transcript *transcript, uint64_t length)
{
    keep_line(transcript);
    hutch__buf_consume(&transcript->tail, transcript->tail.length);
    transcript->total_bytes += length;
    transcript->escape = IN_TEXT;
}

static size_t start_of_last_lines(const struct hutch__buf *text, uint64_t count)
{
    size_t start = text->length - (text->length != 0);
    for (; start; start--)
        if (text->data[start - 1] == '\n' && !--count)
            break;
    return start;
}

static size_t tidy_start(const struct hutch__buf *text, size_t start)
{
    const char *newline =
        memchr(hutch__buf_text(text) + start, '\n', HUTCH_MIN(text->length - start, CUT_SLACK));
    if (newline && newline + 1 < text->data + text->length)
        return (size_t)(newline + 1 - text->data);
    for (int i = 0; i < 3 && start < text->length && (text->data[start] & 0xc0) == 0x80; i++)
        start++;
    return start;
}

static size_t tidy_end(const struct hutch__buf *text)
{
    for (size_t end = text->length; end && text->length - end < CUT_SLACK; end--)
        if (text->data[end - 1] == '\n')
            return end;
    return text->length - hutch__text_unfinished(text->data, text->length);
}

uint64_t hutch__transcript_write(struct hutch__transcript *transcript, uint64_t last_lines,
                                 struct hutch__buf *out)
{
    keep_line(transcript);
    const struct hutch__buf *tail = &transcript->tail;
    size_t start = last_lines ? start_of_last_lines(tail, last_lines) : 0;
    size_t head_length = 0;
    if (!start && transcript->total_bytes > tail->length) {
        head_length = last_lines ? 0 : tidy_end(&transcript->head);
        start = tidy_start(
            tail, head_length && tail->length > TAIL_BYTES ? tail->length - TAIL_BYTES : 0);
    }
    uint64_t omitted = transcript->total_bytes - head_length - (tail->length - start);
    hutch__buf_append(out, transcript->head.data, head_length);
    if (omitted)
        hutch__buf_printf(out, "%s[%" PRIu64 " bytes left out]\n",
                          head_length && transcript->head.data[head_length - 1] != '\n' ? "\n" : "",
                          omitted);
    hutch__buf_append(out, hutch__buf_text(tail) + start, tail->length - start);
    out->failed |= transcript->head.failed || tail->failed || transcript->line.failed;
    return omitted;
}
