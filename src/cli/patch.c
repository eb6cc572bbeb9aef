#include "cli/patch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"
#define RESET "\033[m"

static bool colours_are_wanted(void)
{
    const char *no_color = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if (no_color && *no_color)
        return false;
    return terminal && *terminal && strcmp(terminal, "dumb") != 0;
}

/* Returns NULL for a line without colour. A removed line such as "-- a" looks like the header
 * "--- a", so `*in_hunk` remembers whether the line follows a hunk's heading. */
static const char *line_colour(const char *line, bool *in_hunk)
{
    if (*line == '@') {
        *in_hunk = true;
        return CYAN;
    }
    if (*in_hunk && *line == '+')
        return GREEN;
    if (*in_hunk && *line == '-')
        return RED;
    if (*in_hunk && (*line == ' ' || *line == '\\'))
        return NULL;
    *in_hunk = false;
    return hutch__text_starts_with(line, "Binary files ") ? NULL : BOLD;
}

static bool print_escaped(const char *text, size_t length)
{
    HUTCH_AUTO_BUF struct hutch__buf valid = { 0 };
    hutch__text_append_utf8(&valid, text, length);
    HUTCH_AUTO_FREE char *shown =
        valid.failed ? NULL : hutch__text_printable(hutch__buf_text(&valid));
    if (!shown)
        return false;
    fputs(shown, stdout);
    return true;
}

/* Prints the line that `*next` points to, without its line feed, and leaves `*next` at its end. */
static bool print_escaped_line(const char **next)
{
    for (;;) {
        size_t length = strcspn(*next, "\t\n");
        if (!print_escaped(*next, length))
            return false;
        *next += length;
        if (**next != '\t')
            return true;
        putchar(*(*next)++);
    }
}

bool patch_print(const char *patch)
{
    if (!isatty(STDOUT_FILENO)) {
        fputs(patch, stdout);
        return true;
    }
    bool has_colours = colours_are_wanted();
    bool in_hunk = false;
    for (const char *next = patch; *next;) {
        const char *colour = has_colours ? line_colour(next, &in_hunk) : NULL;
        if (colour)
            fputs(colour, stdout);
        bool printed = print_escaped_line(&next);
        if (colour)
            fputs(RESET, stdout);
        if (!printed)
            return false;
        if (*next)
            putchar(*next++);
    }
    return true;
}
