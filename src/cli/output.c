#include "cli/output.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "cli/console.h"

enum {
    COLUMNS_MAX = 8,
    COLUMN_GAP = 2,
    /* A progress line leaves this many columns for the byte count at its end. */
    BYTE_COUNT_WIDTH = 16,
};

static bool progress_shown;

void progress_end(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

void progress_show(void *unused, const char *step, uint64_t bytes)
{
    (void)unused;
    struct winsize size = { 0 };
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0)
        return;
    HUTCH_AUTO_FREE char *shown = hutch__text_printable(step);
    json_auto_t *byte_count = bytes ? size_text(bytes) : json_string("");
    /* A line that wraps could not be rewritten, so the step is cut to fit. */
    int columns = size.ws_col > 2 * BYTE_COUNT_WIDTH ? size.ws_col : 80;
    int room = columns - BYTE_COUNT_WIDTH;
    if (shown && byte_count)
        fprintf(stderr, "\r\033[K%.*s... %s", room, shown, json_string_value(byte_count));
    progress_shown = true;
}

void notice(const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    HUTCH_AUTO_FREE char *shown = hutch__text_printable(text);
    progress_end();
    fprintf(stderr, "hutch: %s%s\n", shown ? shown : "out of memory",
            console_is_raw() && isatty(STDERR_FILENO) ? "\r" : "");
}

void print_line(const char *text)
{
    progress_end();
    HUTCH_AUTO_FREE char *shown = isatty(STDOUT_FILENO) ? hutch__text_printable(text) : NULL;
    puts(shown ? shown : text);
}

int print_json(json_t *value, hutch_error **err)
{
    json_auto_t *owned = value;
    size_t layout = isatty(STDOUT_FILENO) ? JSON_INDENT(2) | JSON_ENSURE_ASCII : JSON_COMPACT;
    HUTCH_AUTO_FREE char *text = hutch__json_dumps(owned, layout | JSON_REAL_PRECISION(15));
    if (!text)
        return hutch__fail_memory(err);
    progress_end();
    puts(text);
    return 0;
}

static size_t character_count(const char *text)
{
    size_t count = 0;
    for (; *text; text++) {
        bool continues_character = (*text & 0xc0) == 0x80;
        if (!continues_character)
            count++;
    }
    return count;
}

static size_t cell_count(const json_t *row)
{
    return HUTCH_MIN(json_array_size(row), COLUMNS_MAX);
}

static char *printable_cell(const json_t *row, size_t column)
{
    return hutch__text_printable(json_string_value(json_array_get(row, column)));
}

static int widen_columns(const json_t *row, size_t widths[COLUMNS_MAX], hutch_error **err)
{
    for (size_t column = 0; column < cell_count(row); column++) {
        HUTCH_AUTO_FREE char *cell = printable_cell(row, column);
        if (!cell)
            return hutch__fail_memory(err);
        size_t width = character_count(cell);
        if (width > widths[column])
            widths[column] = width;
    }
    return 0;
}

static int print_row(const json_t *row, const size_t widths[COLUMNS_MAX], hutch_error **err)
{
    for (size_t column = 0; column < cell_count(row); column++) {
        HUTCH_AUTO_FREE char *cell = printable_cell(row, column);
        if (!cell)
            return hutch__fail_memory(err);
        if (column + 1 < cell_count(row))
            printf("%s%*s", cell, (int)(widths[column] - character_count(cell) + COLUMN_GAP), "");
        else
            puts(cell);
    }
    return 0;
}

int print_table(json_t *rows, hutch_error **err)
{
    json_auto_t *owned = rows;
    if (!owned)
        return hutch__fail_memory(err);
    progress_end();
    size_t widths[COLUMNS_MAX] = { 0 };
    for (size_t i = 0; i < json_array_size(rows); i++)
        HUTCH_TRY(widen_columns(json_array_get(rows, i), widths, err));
    for (size_t i = 0; i < json_array_size(rows); i++)
        HUTCH_TRY(print_row(json_array_get(rows, i), widths, err));
    return 0;
}

json_t *size_text(uint64_t bytes)
{
    return json_sprintf("%.1f MB", (double)bytes / 1e6);
}
