#include "base/ignore/list.h"

#include <string.h>

#include "base/text.h"

void hutch__ignore_list_append(struct hutch__ignore_list *list, const char *bytes, size_t length)
{
    size_t mark_length = strlen(HUTCH_BOM);
    if (length >= mark_length && memcmp(bytes, HUTCH_BOM, mark_length) == 0) {
        bytes += mark_length;
        length -= mark_length;
    }
    hutch__buf_append(&list->text, bytes, length);
    hutch__buf_append(&list->text, "\n", 1);
}

/* Removes the spaces at the end, except for one that is escaped. */
static void trim_trailing_spaces(char *line)
{
    char *end = line;
    for (char *at = line; *at; at++) {
        if (*at == ' ')
            continue;
        if (*at == '\\' && at[1])
            at++;
        end = at + 1;
    }
    *end = '\0';
}

bool hutch__ignore_list_parse(struct hutch__ignore_list *list, bool ignores_case)
{
    if (list->text.failed)
        return false;
    if (!list->text.length)
        return true;
    char *end = list->text.data + list->text.length;
    size_t line_count = 0;
    for (const char *at = list->text.data; at < end; at++)
        line_count += *at == '\n';
    list->rules = calloc(line_count + 1, sizeof(*list->rules));
    /* For git, a ? or a set matches one byte, and not one character. */
    list->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!list->rules || !list->locale)
        return false;
    for (char *line = list->text.data; line < end;) {
        char *newline = memchr(line, '\n', (size_t)(end - line));
        *newline = '\0';
        if (newline > line && newline[-1] == '\r')
            newline[-1] = '\0';
        trim_trailing_spaces(line);
        if (*line && *line != '#') {
            struct hutch__glob rule = hutch__glob_parse(line);
            rule.ignores_case = ignores_case;
            /* For git, such a rule matches nothing, while fnmatch() would take it literally. */
            if (!rule.is_incomplete)
                list->rules[list->count++] = rule;
        }
        line = newline + 1;
    }
    return true;
}

const struct hutch__glob *hutch__ignore_list_find(const struct hutch__ignore_list *list,
                                                  const char *const *parts, size_t count,
                                                  bool is_directory)
{
    if (!list->count)
        return NULL;
    locale_t previous = uselocale(list->locale);
    const struct hutch__glob *found = NULL;
    for (size_t i = list->count; i > 0 && !found; i--)
        if (hutch__glob_matches(&list->rules[i - 1], parts, count, is_directory))
            found = &list->rules[i - 1];
    uselocale(previous);
    return found;
}

void hutch__ignore_list_clear(struct hutch__ignore_list *list)
{
    hutch__buf_clear(&list->text);
    free(list->rules);
    if (list->locale)
        freelocale(list->locale);
    *list = (struct hutch__ignore_list){ 0 };
}
