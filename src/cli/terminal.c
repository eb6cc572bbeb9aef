#include "cli/terminal.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "cli/console.h"

enum {
    COLUMNS_MAX = 8,
    COLUMN_GAP = 2,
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
    json_auto_t *amount = bytes ? size_text(bytes) : json_string("");
    /* A line that wraps could not be rewritten. */
    int room = (size.ws_col > 32 ? size.ws_col : 80) - 16;
    if (shown && amount)
        fprintf(stderr, "\r\033[K%.*s... %s", room, shown, json_string_value(amount));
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
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

int print_table(json_t *rows, hutch_error **err)
{
    json_auto_t *owned = rows;
    if (!owned)
        return hutch__fail_memory(err);
    progress_end();
    size_t widths[COLUMNS_MAX] = { 0 };
    for (int printing = 0; printing <= 1; printing++) {
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const json_t *row = json_array_get(rows, i);
            size_t count = HUTCH_MIN(json_array_size(row), COLUMNS_MAX);
            for (size_t k = 0; k < count; k++) {
                HUTCH_AUTO_FREE char *cell =
                    hutch__text_printable(json_string_value(json_array_get(row, k)));
                if (!cell)
                    return hutch__fail_memory(err);
                size_t width = character_count(cell);
                widths[k] = width > widths[k] ? width : widths[k];
                if (printing && k + 1 < count)
                    printf("%s%*s", cell, (int)(widths[k] - width + COLUMN_GAP), "");
                else if (printing)
                    puts(cell);
            }
        }
    }
    return 0;
}

json_t *size_text(uint64_t bytes)
{
    return json_sprintf("%.1f MB", (double)bytes / 1e6);
}

void collect(json_t **list, json_t *item)
{
    if (json_array_append_new(*list, item) < 0)
        json_decref(HUTCH_TAKE(*list));
}
