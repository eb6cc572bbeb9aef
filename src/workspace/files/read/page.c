/* The text has each line after its number and a tab, without its CR, and ends with a remark for
 * each way in which that differs from the file. The structured `content` has the same lines as they
 * are in the file. */
#include "workspace/files/read/page.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum {
    DEFAULT_LINES = 2000,
    /* A longer line is cut in the text, unless the call asks for that line in particular. */
    SHOWN_LINE_BYTES_MAX = 4000,
    CONTENT_LINE_BYTES_MAX = 50000,
    /* This is enough for a line's number and for the remark that it was cut. */
    LINE_OVERHEAD_BYTES = 200,
    NAMED_LINES_MAX = 8,
};

/* The lines to which a remark applies. */
struct line_set {
    uint64_t first[NAMED_LINES_MAX];
    uint64_t count;
};

struct page {
    struct hutch__tool_call *call;
    uint64_t first_line;
    uint64_t next_line;
    size_t first_line_bytes_max;
    struct hutch__line line;
    struct hutch__buf shown_line;
    struct hutch__buf content;
    json_t *cut_lines; /* the numbers of the lines whose rest `content` lacks */
    struct line_set not_utf8;
    struct line_set with_controls;
    struct line_set by_end[HUTCH_END_NONE + 1];
    bool is_full; /* whether `line` was read, but had no room */
};

static void page_clear(struct page *page)
{
    hutch__buf_clear(&page->line.kept);
    hutch__buf_clear(&page->shown_line);
    hutch__buf_clear(&page->content);
    json_decref(page->cut_lines);
}

static void line_set_add(struct line_set *set, uint64_t line)
{
    if (set->count < NAMED_LINES_MAX)
        set->first[set->count] = line;
    set->count++;
}

static void append_line_set(struct hutch__buf *out, const struct line_set *set)
{
    hutch__buf_printf(out, "line%s", set->count == 1 ? "" : "s");
    for (size_t i = 0; i < HUTCH_MIN(set->count, NAMED_LINES_MAX); i++)
        hutch__buf_printf(out, "%s %" PRIu64, i ? "," : "", set->first[i]);
    if (set->count > NAMED_LINES_MAX)
        hutch__buf_printf(out, " and %" PRIu64 " more", set->count - NAMED_LINES_MAX);
}

/* Returns how many of the kept bytes, up to `limit`, can be taken without splitting a character. */
static size_t whole_characters(const struct hutch__line *line, uint64_t from, size_t limit)
{
    size_t length = HUTCH_MIN(line->kept.length, limit);
    if (from + length < line->length)
        length -= hutch__text_incomplete_length(line->kept.data, length);
    return length;
}

/* Puts the line with its number in `shown_line`, and returns the flags of hutch__content_show(). */
static unsigned render_line(struct page *page, uint64_t from, size_t limit)
{
    const struct hutch__line *line = &page->line;
    struct hutch__buf *out = &page->shown_line;
    size_t length = whole_characters(line, from, limit);
    hutch__buf_consume(out, out->length);
    hutch__buf_printf(out, "%" PRIu64 "\t", page->next_line);
    unsigned flags = hutch__content_show(out, line->kept.data, length);
    if (from + length < line->length)
        hutch__buf_printf(out,
                          "\n[Line %" PRIu64 " is cut here, and has %s%" PRIu64 " bytes. For its "
                          "rest, give offset %" PRIu64 " and column %" PRIu64 "]",
                          page->next_line, line->is_unfinished ? "over " : "", line->length,
                          page->next_line, from + length + 1);
    hutch__buf_append(out, "\n", 1);
    return flags;
}

/* Adds the line that was just read, whose kept bytes start at its offset `from`, if it fits. */
static void add_line(struct page *page, uint64_t from)
{
    const struct hutch__line *line = &page->line;
    bool is_first = page->next_line == page->first_line;
    size_t room = HUTCH_TOOL_CONTENT_MAX - page->call->text.length;
    unsigned flags =
        render_line(page, from, is_first ? page->first_line_bytes_max : SHOWN_LINE_BYTES_MAX);
    if (is_first && page->shown_line.length > room)
        flags = render_line(page, from, (room - LINE_OVERHEAD_BYTES) / 3);
    page->is_full = page->shown_line.length > room;
    if (page->is_full)
        return;
    hutch__buf_append(&page->call->text, page->shown_line.data, page->shown_line.length);
    if (flags & HUTCH_SHOWN_NOT_UTF8)
        line_set_add(&page->not_utf8, page->next_line);
    if (flags & HUTCH_SHOWN_CONTROL)
        line_set_add(&page->with_controls, page->next_line);
    if (!line->is_unfinished)
        line_set_add(&page->by_end[line->end], page->next_line);

    size_t length = whole_characters(line, from, CONTENT_LINE_BYTES_MAX);
    const char *end = hutch__line_end_bytes(line->end);
    hutch__buf_append(&page->content, line->kept.data, length);
    hutch__buf_append(&page->content, end, strlen(end));
    if (from + length < line->length)
        hutch__json_append(&page->cut_lines, json_integer((json_int_t)page->next_line));
    page->next_line++;
}

static int add_first_line(struct page *page, struct hutch__line_reader *reader, uint64_t column,
                          hutch_error **err)
{
    struct hutch__line *line = &page->line;
    uint64_t from = column ? column - 1 : 0;
    HUTCH_TRY(hutch__line_reader_next(reader, from, CONTENT_LINE_BYTES_MAX, line, err));
    if (from && from >= line->length)
        return hutch__fail(err, HUTCH_EINVALID,
                           "line %" PRIu64 " has only %" PRIu64 " bytes; give a smaller column",
                           page->first_line, line->length);
    /* A column in the middle of a character moves on to the next one. */
    for (int i = 0;
         from && i < 3 && line->kept.length && hutch__text_is_continuation(*line->kept.data); i++) {
        hutch__buf_consume(&line->kept, 1);
        from++;
    }
    if (from)
        hutch__buf_printf(&page->call->text, "[Line %" PRIu64 " from column %" PRIu64 "]\n",
                          page->first_line, from + 1);
    add_line(page, from);
    return 0;
}

static void remark_on_line_ends(const struct page *page)
{
    const struct line_set *by_end = page->by_end;
    enum hutch__line_end usual = HUTCH_END_LF;
    uint64_t count = 0;
    for (enum hutch__line_end end = HUTCH_END_LF; end < HUTCH_END_NONE; end++) {
        count += by_end[end].count;
        if (by_end[end].count > by_end[usual].count)
            usual = end;
    }
    if (by_end[usual].count < count) {
        hutch__tool_print(page->call, "[Line ends are mixed, and not shown: ");
        for (enum hutch__line_end end = HUTCH_END_LF; end < HUTCH_END_NONE; end++) {
            if (end == usual || !by_end[end].count)
                continue;
            hutch__buf_printf(&page->call->text, "%s in ", hutch__line_end_name(end));
            append_line_set(&page->call->text, &by_end[end]);
            hutch__buf_printf(&page->call->text, "; ");
        }
        hutch__buf_printf(&page->call->text, "%s in the others. edit_file keeps them]",
                          hutch__line_end_name(usual));
    } else if (usual != HUTCH_END_LF) {
        hutch__tool_print(page->call,
                          "[Lines end in %s, which is not shown. Write \\n: edit_file keeps the "
                          "line ends, and so does write_file with keep_format]",
                          hutch__line_end_name(usual));
    }
    if (by_end[HUTCH_END_NONE].count)
        hutch__tool_print(page->call, "[No newline at the end of the file]");
}

static void remark_on_characters(const struct page *page, const struct hutch__content_kind *kind)
{
    struct hutch__buf *text = &page->call->text;
    if (kind->bom_length && page->first_line == 1)
        hutch__tool_print(page->call,
                          "[The file starts with a byte order mark, which is not shown. "
                          "edit_file keeps it, and so does write_file with keep_format]");
    if (page->not_utf8.count) {
        hutch__tool_print(page->call, "[Bytes that are not UTF-8 are shown as \ufffd in ");
        append_line_set(text, &page->not_utf8);
        hutch__buf_printf(text, ". edit_file can change the ASCII text around them, and iconv can "
                                "convert the file]");
    }
    if (page->with_controls.count) {
        hutch__tool_print(page->call,
                          "[Control characters are shown as symbols, such as \u2400 for "
                          "NUL, \u240d for CR and \u241b for ESC, in ");
        append_line_set(text, &page->with_controls);
        hutch__buf_printf(text, "]");
    }
}

/* The number of lines is given only if it is known without reading any more of the file. */
static int print_footer(const struct page *page, struct hutch__line_reader *reader,
                        hutch_error **err)
{
    hutch__tool_print(page->call, "[Lines %" PRIu64 " to %" PRIu64, page->first_line,
                      page->next_line - 1);
    if (reader->has_fetched_all && !page->line.is_unfinished) {
        uint64_t not_skipped = UINT64_MAX;
        HUTCH_TRY(hutch__line_reader_skip(reader, &not_skipped, err));
        uint64_t read_count = page->is_full ? page->next_line : page->next_line - 1;
        hutch__buf_printf(&page->call->text, " of %" PRIu64,
                          read_count + (UINT64_MAX - not_skipped));
    }
    hutch__buf_printf(&page->call->text, ". For more, give offset %" PRIu64 "]", page->next_line);
    return 0;
}

static int set_fields(const struct page *page, bool has_more, hutch_error **err)
{
    if (page->content.failed || page->shown_line.failed || !page->cut_lines)
        return hutch__fail_memory(err);
    json_t **fields = &page->call->fields;
    bool cuts_lines = json_array_size(page->cut_lines) > 0;
    *fields = json_pack("{so sb}", "content",
                        hutch__json_text(hutch__buf_text(&page->content), page->content.length),
                        "truncated", has_more || cuts_lines);
    if (has_more || cuts_lines)
        hutch__json_merge(fields, json_pack("{sI}", "nextOffset", (json_int_t)page->next_line));
    if (cuts_lines)
        hutch__json_merge(fields, json_pack("{sO}", "cutLines", page->cut_lines));
    return 0;
}

static int skip_to_line(struct hutch__line_reader *reader, uint64_t line, hutch_error **err)
{
    uint64_t not_skipped = line - 1;
    HUTCH_TRY(hutch__line_reader_skip(reader, &not_skipped, err));
    if (line > 1 && !reader->pending.length)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the file has no line %" PRIu64 ", since it has only %" PRIu64
                           "; give a smaller offset",
                           line, line - 1 - not_skipped);
    return 0;
}

int hutch__page_show(struct hutch__tool_call *call, struct hutch__line_reader *reader,
                     const struct hutch__content_kind *kind, hutch_error **err)
{
    uint64_t offset = hutch__field_number(call->arguments, "offset");
    uint64_t limit = hutch__field_number(call->arguments, "limit");
    uint64_t column = hutch__field_number(call->arguments, "column");
    if (!offset)
        offset = 1;
    if (!limit)
        limit = DEFAULT_LINES;
    HUTCH_CLEANUP(page_clear)
    struct page page = { .call = call,
                         .first_line = offset,
                         .next_line = offset,
                         .first_line_bytes_max = SHOWN_LINE_BYTES_MAX,
                         .cut_lines = json_array() };
    if (column > 1 || limit == 1)
        page.first_line_bytes_max = HUTCH_TOOL_CONTENT_MAX - LINE_OVERHEAD_BYTES;
    if (offset == 1 && column <= 1)
        hutch__buf_append(&page.content, HUTCH_BOM, kind->bom_length);
    hutch__buf_consume(&reader->pending, kind->bom_length);
    reader->cr_ends_lines = kind->cr_ends_lines;
    HUTCH_TRY(skip_to_line(reader, offset, err));
    if (reader->pending.length)
        HUTCH_TRY(add_first_line(&page, reader, column, err));
    else
        hutch__tool_print(call, "[The file is empty]");
    while (reader->pending.length && page.next_line - offset < limit && !page.is_full &&
           !page.line.is_unfinished) {
        HUTCH_TRY(hutch__line_reader_next(reader, 0, CONTENT_LINE_BYTES_MAX, &page.line, err));
        add_line(&page, 0);
    }
    bool has_more = page.is_full || reader->pending.length;
    remark_on_characters(&page, kind);
    remark_on_line_ends(&page);
    if (has_more)
        HUTCH_TRY(print_footer(&page, reader, err));
    return set_fields(&page, has_more, err);
}
