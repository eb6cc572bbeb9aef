#include "workspace/commands/awaited.h"

#include <string.h>

/* A line of output is compared with at most this many typed lines. */
enum { CANDIDATES_MAX = 100 };

static const char *skip_empty_lines(const char *typed)
{
    return typed + strspn(typed, "\r");
}

static const char *next_typed_line(const char *typed)
{
    return skip_empty_lines(typed + strcspn(typed, "\r"));
}

void hutch__awaited_expect_echo(struct hutch__awaited *awaited, const char *typed)
{
    awaited->not_echoed = skip_empty_lines(typed);
    awaited->not_prompted = awaited->not_echoed;
}

enum echo { NO_ECHO, BARE_ECHO, ECHO_AFTER_PROMPT };

/* A prompt ends like ">>> ", "... " or "(gdb) ". A mere space is not enough, since "got NAME" can
 * be the answer to NAME. */
static bool ends_like_prompt(const char *text, size_t length)
{
    if (length > 1 && text[length - 1] == ' ')
        length--;
    return strchr(">:?$#).]", text[length - 1]);
}

static enum echo compare_with_typed(const struct hutch__output_line *line, const char *typed)
{
    size_t typed_length = strcspn(typed, "\r");
    size_t length = strcspn(line->text, "\n");
    if (!typed_length)
        return NO_ECHO;
    /* Of a line that is wider than the terminal, readline shows "<" and the end. */
    if (length > 1 && length <= typed_length && line->text[0] == '<' &&
        memcmp(line->text + 1, typed + typed_length - (length - 1), length - 1) == 0)
        return ECHO_AFTER_PROMPT;
    if (length < typed_length ||
        memcmp(line->text + length - typed_length, typed, typed_length) != 0)
        return NO_ECHO;
    if (length == typed_length)
        return BARE_ECHO;
    return ends_like_prompt(line->text, length - typed_length) ? ECHO_AFTER_PROMPT : NO_ECHO;
}

/* Returns whether the line is an echo, which is then no longer expected. */
static bool take_echo(struct hutch__awaited *awaited, const struct hutch__output_line *line)
{
    if (compare_with_typed(line, awaited->not_echoed) == BARE_ECHO) {
        awaited->not_echoed = next_typed_line(awaited->not_echoed);
        return true;
    }
    const char *typed = awaited->not_prompted;
    for (int i = 0; i < CANDIDATES_MAX && *typed; i++) {
        bool is_echo = compare_with_typed(line, typed) == ECHO_AFTER_PROMPT;
        typed = next_typed_line(typed);
        if (!is_echo)
            continue;
        awaited->not_prompted = typed;
        if (awaited->not_echoed < typed)
            awaited->not_echoed = typed;
        return true;
    }
    return false;
}

void hutch__awaited_add(struct hutch__awaited *awaited, const struct hutch__output_line *line)
{
    if (!awaited->phrases.count || awaited->is_found)
        return;
    if (awaited->not_echoed && take_echo(awaited, line))
        return;
    /* No phrase is longer than all of them together. */
    struct hutch__buf *window = &awaited->window;
    size_t kept = HUTCH_MIN(window->length, awaited->phrases.bytes.length);
    hutch__buf_consume(window, window->length - kept);
    hutch__buf_append(window, line->text, line->length);
    awaited->is_found = hutch__phrases_occur_in(&awaited->phrases, hutch__buf_text(window));
}

bool hutch__awaited_has_appeared(const struct hutch__awaited *awaited, const char *unfinished_line)
{
    HUTCH_AUTO_BUF struct hutch__buf newest = { 0 };
    hutch__buf_printf(&newest, "%s%s", hutch__buf_text(&awaited->window), unfinished_line);
    return awaited->is_found ||
           hutch__phrases_occur_in(&awaited->phrases, hutch__buf_text(&newest));
}

void hutch__awaited_clear(struct hutch__awaited *awaited)
{
    hutch__words_clear(&awaited->phrases);
    hutch__buf_clear(&awaited->window);
}
