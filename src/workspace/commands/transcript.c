#include "workspace/commands/transcript.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "workspace/tool.h"

enum {
    HEAD_BYTES = 8100,
    /* Where the middle of long output is left out, the tail begins at most this much later, so that
     * it begins with a whole line. */
    CUT_SEARCH_BYTES = 500,
};

void hutch__transcript_clear(struct hutch__transcript *transcript)
{
    hutch__words_clear(&transcript->filter);
    hutch__buf_clear(&transcript->filtered_text);
    hutch__buf_clear(&transcript->shown_line);
    hutch__buf_clear(&transcript->head);
    hutch__buf_clear(&transcript->tail);
}

static bool fits_in_head(const struct hutch__transcript *transcript,
                         const struct hutch__output_line *line)
{
    /* The head grows only while it holds all the output so far. */
    if (transcript->total_bytes != transcript->head.length)
        return false;
    size_t length = transcript->head.length + line->length;
    if (!transcript->page_end)
        return length <= HEAD_BYTES;
    return length <= HUTCH_TOOL_CONTENT_MAX &&
           (line->start < transcript->page_end || !transcript->head.length);
}

static void add_selected(struct hutch__transcript *transcript,
                         const struct hutch__output_line *line)
{
    if (!transcript->total_bytes)
        transcript->start = line->start;
    if (fits_in_head(transcript, line)) {
        hutch__buf_append(&transcript->head, line->text, line->length);
        transcript->head_end = line->end;
    }
    /* If the output is short enough to be shown in full, the tail holds all of it. */
    hutch__buf_append_tail(&transcript->tail, line->text, line->length, HUTCH_TOOL_CONTENT_MAX);
    transcript->total_bytes += line->length;
}

/* The replacement for a byte that is not UTF-8 has three bytes, which count towards the limit. */
static void add_as_utf8(struct hutch__transcript *transcript, const struct hutch__output_line *line)
{
    struct hutch__buf *text = &transcript->shown_line;
    bool is_filtered = transcript->filter.count;
    hutch__buf_consume(text, text->length);
    if (is_filtered)
        hutch__buf_printf(text, "@%" PRIu64 ": ", line->start);
    hutch__text_append_utf8(text, line->text, line->length);
    if (is_filtered && line->text[line->length - 1] != '\n')
        hutch__buf_append(text, "\n", 1);
    add_selected(transcript, &(struct hutch__output_line){ hutch__buf_text(text), text->length,
                                                           line->start, line->end });
}

/* A phrase may span two pieces of a long line, so the end of each piece is searched again with the
 * next. */
static void add_if_it_matches(struct hutch__transcript *transcript,
                              const struct hutch__output_line *line)
{
    struct hutch__buf *text = &transcript->filtered_text;
    uint64_t start = line->start - HUTCH_MIN(text->length, line->start);
    hutch__buf_append(text, line->text, line->length);
    if (text->failed)
        return;
    size_t done = text->length;
    if (hutch__phrases_occur_in(&transcript->filter, text->data))
        add_as_utf8(transcript,
                    &(struct hutch__output_line){ text->data, text->length, start, line->end });
    else if (text->data[done - 1] != '\n')
        done -= HUTCH_MIN(done, transcript->filter.bytes.length);
    hutch__buf_consume(text, done - hutch__text_incomplete_length(text->data, done));
}

void hutch__transcript_add(struct hutch__transcript *transcript,
                           const struct hutch__output_line *line)
{
    if (transcript->filter.count)
        add_if_it_matches(transcript, line);
    else
        add_as_utf8(transcript, line);
}

void hutch__transcript_add_gap(struct hutch__transcript *transcript, uint64_t start,
                               uint64_t length)
{
    const struct hutch__buf *tail = &transcript->tail;
    bool mid_line = tail->length && tail->data[tail->length - 1] != '\n';
    char remark[160];
    snprintf(remark, sizeof(remark),
             "%s[%" PRIu64 " bytes are no longer kept; to keep this much, redirect it to a file]\n",
             mid_line ? "\n" : "", length);
    add_selected(transcript,
                 &(struct hutch__output_line){ remark, strlen(remark), start, start + length });
    transcript->dropped_bytes += length;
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
    for (int i = 0; i < 3 && start < text->length && hutch__text_is_continuation(text->data[start]);
         i++)
        start++;
    return start;
}

/* This much of the head is shown, and the tail from `tail_start` on. */
struct cut {
    size_t head_length;
    size_t tail_start;
};

static struct cut choose_cut(const struct hutch__transcript *transcript)
{
    const struct hutch__buf *tail = &transcript->tail;
    if (transcript->page_end)
        return (struct cut){ .head_length = transcript->head.length, .tail_start = tail->length };
    struct cut cut = { 0 };
    if (transcript->last_lines)
        cut.tail_start = start_of_last_lines(tail, transcript->last_lines);
    if (cut.tail_start || transcript->total_bytes == tail->length)
        return cut;
    /* The tail has lost the beginning of the output, so it may start in the middle of a line. */
    if (!transcript->last_lines)
        cut.head_length = transcript->head.length;
    cut.tail_start = align_tail_start(tail, HUTCH_MIN(cut.head_length, tail->length));
    return cut;
}

static uint64_t omitted_bytes(const struct hutch__transcript *transcript, struct cut cut)
{
    return transcript->total_bytes - cut.head_length - (transcript->tail.length - cut.tail_start);
}

bool hutch__transcript_is_cut(const struct hutch__transcript *transcript)
{
    return omitted_bytes(transcript, choose_cut(transcript)) > 0;
}

static void explain_omission(const struct hutch__transcript *transcript, struct cut cut,
                             uint64_t omitted, uint64_t pid, struct hutch__buf *out)
{
    if (cut.head_length && transcript->head.data[cut.head_length - 1] != '\n')
        hutch__buf_append(out, "\n", 1);
    hutch__buf_printf(out, "[%" PRIu64 " %s", omitted,
                      transcript->page_end ? "more bytes follow" : "bytes left out");
    uint64_t offset = cut.head_length ? transcript->head_end : transcript->start;
    if (transcript->filter.count)
        hutch__buf_printf(out, ". To see them, repeat the filter with offset %" PRIu64, offset);
    else if (pid)
        hutch__buf_printf(out,
                          ". To see them, call get_process_output with pid %" PRIu64
                          ", offset %" PRIu64 " and length %d, or with a filter",
                          pid, offset, HUTCH_TOOL_CONTENT_MAX);
    else
        hutch__buf_printf(out, ". To keep them, redirect the output to a file");
    hutch__buf_printf(out, "]\n");
}

uint64_t hutch__transcript_write(const struct hutch__transcript *transcript, uint64_t pid,
                                 struct hutch__buf *out)
{
    const struct hutch__buf *tail = &transcript->tail;
    struct cut cut = choose_cut(transcript);
    uint64_t omitted = omitted_bytes(transcript, cut);
    hutch__buf_append(out, transcript->head.data, cut.head_length);
    if (omitted)
        explain_omission(transcript, cut, omitted, pid, out);
    hutch__buf_append(out, hutch__buf_text(tail) + cut.tail_start, tail->length - cut.tail_start);
    if (transcript->filtered_text.failed || transcript->shown_line.failed ||
        transcript->head.failed || tail->failed)
        out->failed = true;
    return omitted + transcript->dropped_bytes;
}
