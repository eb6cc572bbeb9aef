#include "workspace/files/edit/excerpt.h"

#include <string.h>

#include "base/text.h"
#include "workspace/files/content.h"
#include "workspace/files/document.h"

enum {
    EXCERPT_BYTES_MAX = 8000,
    LINE_BYTES_MAX = 400,
    BYTES_BEFORE_SPAN = 100,
    /* Of a longer part, only this many lines at its start and at its end are shown. */
    HEAD_LINES = 30,
    TAIL_LINES = 10,
};

struct printer {
    struct hutch__tool_call *call;
    const char *text;
    size_t length;
    size_t next;        /* the start of the first line that was neither shown nor passed */
    size_t line_number; /* of that line */
    size_t result_max;  /* the length of the result at which the excerpt ends */
};

size_t hutch__line_number_at(const struct hutch__buf *text, size_t offset)
{
    return 1 + hutch__count_newlines(text->data, offset);
}

static size_t line_start(const struct printer *printer, size_t offset)
{
    while (offset > printer->next && printer->text[offset - 1] != '\n')
        offset--;
    return offset;
}

/* Returns the offset of the line's \n, or the length of the text if it has none. */
static size_t line_end(const struct printer *printer, size_t offset)
{
    const char *newline = memchr(printer->text + offset, '\n', printer->length - offset);
    return newline ? (size_t)(newline - printer->text) : printer->length;
}

static void pass_line(struct printer *printer)
{
    printer->next = line_end(printer, printer->next) + 1;
    printer->line_number++;
}

/* Of a long line, this shows the part around `focus`. */
static void print_line(struct printer *printer, size_t focus)
{
    size_t start = printer->next;
    size_t end = line_end(printer, start);
    if (start == 0 && hutch__text_starts_with(printer->text, HUTCH_BOM))
        start = strlen(HUTCH_BOM);
    size_t from = start;
    if (end - start > LINE_BYTES_MAX && focus > start + BYTES_BEFORE_SPAN && focus <= end) {
        from = focus - BYTES_BEFORE_SPAN;
        from -= hutch__text_incomplete_length(printer->text + start, from - start);
    }
    size_t length = HUTCH_MIN(end - from, LINE_BYTES_MAX);
    if (from + length < end)
        length -= hutch__text_incomplete_length(printer->text + from, length);
    struct hutch__buf *out = &printer->call->text;
    hutch__tool_print(printer->call, "%zu\t", printer->line_number);
    if (from > start)
        hutch__buf_printf(out, "[from column %zu] ", from - start + 1);
    hutch__content_show(out, printer->text + from, length);
    if (from + length < end)
        hutch__buf_printf(out, " [cut]");
    pass_line(printer);
}

/* Prints the lines from printer->next to the one that has the byte at `last`. */
static bool print_lines(struct printer *printer, size_t last, size_t focus)
{
    size_t count = 1 + hutch__count_newlines(printer->text + printer->next, last - printer->next);
    for (size_t i = 0; i < count && printer->next < printer->length; i++) {
        if (printer->call->text.length > printer->result_max)
            return false;
        if (i < HEAD_LINES || i + TAIL_LINES >= count) {
            print_line(printer, focus);
            continue;
        }
        if (i == HEAD_LINES)
            hutch__tool_print(printer->call, "...");
        pass_line(printer);
    }
    return true;
}

bool hutch__excerpt_print(struct hutch__tool_call *call, const struct hutch__buf *text,
                          const struct hutch__span *spans, size_t count, size_t context)
{
    struct printer printer = { .call = call,
                               .text = hutch__buf_text(text),
                               .length = text->length,
                               .line_number = 1,
                               .result_max = call->text.length + EXCERPT_BYTES_MAX };
    for (size_t i = 0; i < count && printer.next < printer.length; i++) {
        size_t last = spans[i].end > spans[i].start ? spans[i].end - 1 : spans[i].start;
        /* The context stops before the next span, whose line may need a focus of its own. */
        size_t next_start = i + 1 < count ? spans[i + 1].start : SIZE_MAX;
        for (size_t j = 0; j < context && line_end(&printer, last) < printer.length; j++) {
            size_t following = line_end(&printer, last) + 1;
            if (line_end(&printer, following) >= next_start)
                break;
            last = following;
        }
        if (last < printer.next)
            continue;
        size_t first = printer.next;
        if (spans[i].start > first)
            first = line_start(&printer, spans[i].start);
        for (size_t j = 0; j < context && first > printer.next; j++)
            first = line_start(&printer, first - 1);
        if (i > 0 && first > printer.next)
            hutch__tool_print(call, "...");
        printer.line_number +=
            hutch__count_newlines(printer.text + printer.next, first - printer.next);
        printer.next = first;
        if (!print_lines(&printer, last, spans[i].start))
            return false;
    }
    return true;
}
