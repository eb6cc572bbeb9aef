#include "workspace/files/read/line_reader.h"

#include <string.h>

#include "workspace/files/content.h"

enum {
    FIRST_FETCH_BYTES = 128 << 10,
    FETCH_BYTES = 4 << 20,
    /* The reader looks this far for the end of a line whose start it has kept. */
    SEARCHED_BYTES_MAX = 16 << 20,
};

int hutch__line_reader_fetch(struct hutch__line_reader *reader, hutch_error **err)
{
    uint64_t wanted = reader->fetched_length ? FETCH_BYTES : FIRST_FETCH_BYTES;
    size_t length_before = reader->pending.length;
    HUTCH_TRY(
        hutch__content_read(reader->call, reader->fetched_length, wanted, &reader->pending, err));
    size_t length = reader->pending.length - length_before;
    reader->fetched_length += length;
    reader->has_fetched_all = length < wanted;
    return 0;
}

/* Two pending bytes are enough to tell a CRLF from a CR. */
static int refill(struct hutch__line_reader *reader, hutch_error **err)
{
    if (reader->pending.length >= 2 || reader->has_fetched_all)
        return 0;
    return hutch__line_reader_fetch(reader, err);
}

/* Returns how many of the pending bytes belong to the current line, and gives its end if that
 * follows them. A last CR is left for later, since an LF may come after it. */
static size_t measure_piece(const struct hutch__line_reader *reader, enum hutch__line_end *end)
{
    const char *bytes = hutch__buf_text(&reader->pending);
    size_t length = reader->pending.length;
    size_t piece = 0;
    if (reader->cr_ends_lines) {
        while (piece < length && bytes[piece] != '\r' && bytes[piece] != '\n')
            piece++;
    } else {
        const char *newline = memchr(bytes, '\n', length);
        piece = newline ? (size_t)(newline - bytes) : length;
        if (piece && bytes[piece - 1] == '\r' && (newline || !reader->has_fetched_all))
            piece--;
    }
    if (piece == length ||
        (bytes[piece] == '\r' && piece + 1 == length && !reader->has_fetched_all))
        *end = HUTCH_END_NONE;
    else if (bytes[piece] == '\n')
        *end = HUTCH_END_LF;
    else
        *end = bytes[piece + 1] == '\n' ? HUTCH_END_CRLF : HUTCH_END_CR;
    return piece;
}

int hutch__line_reader_next(struct hutch__line_reader *reader, uint64_t from, size_t kept_max,
                            struct hutch__line *line, hutch_error **err)
{
    hutch__buf_consume(&line->kept, line->kept.length);
    line->length = 0;
    do {
        size_t piece = measure_piece(reader, &line->end);
        size_t skipped = from > line->length ? (size_t)HUTCH_MIN(from - line->length, piece) : 0;
        hutch__buf_append(&line->kept, hutch__buf_text(&reader->pending) + skipped,
                          HUTCH_MIN(piece - skipped, kept_max - line->kept.length));
        line->length += piece;
        hutch__buf_consume(&reader->pending, piece + strlen(hutch__line_end_bytes(line->end)));
        HUTCH_TRY(refill(reader, err));
        line->is_unfinished = line->end == HUTCH_END_NONE && reader->pending.length;
    } while (line->is_unfinished &&
             (!line->kept.length || line->length < from + SEARCHED_BYTES_MAX));
    return line->kept.failed ? hutch__fail_memory(err) : 0;
}

int hutch__line_reader_skip(struct hutch__line_reader *reader, uint64_t *count, hutch_error **err)
{
    struct hutch__line line = { 0 };
    for (; *count && reader->pending.length; (*count)--)
        HUTCH_TRY(hutch__line_reader_next(reader, 0, 0, &line, err));
    return 0;
}
