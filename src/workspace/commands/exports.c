#include "workspace/commands/exports.h"

#include <string.h>

#include "base/text.h"

/* Returns the closing quote of the string whose content begins at `next`, or the end of the text.
 */
static const char *find_closing_quote(const char *next, char quote, bool has_escapes)
{
    for (; *next && *next != quote; next++) {
        if (has_escapes && *next == '\\' && next[1])
            next++;
    }
    return next;
}

/* A statement ends at the first newline outside quotes. bash writes values as "..." or $'...', and
 * dash and BusyBox as '...'. */
static const char *find_statement_end(const char *statement)
{
    const char *next = statement;
    for (; *next && *next != '\n'; next++) {
        if (*next != '"' && *next != '\'')
            continue;
        bool has_escapes = *next == '"' || (next > statement && next[-1] == '$');
        next = find_closing_quote(next + 1, *next, has_escapes);
        if (!*next)
            break;
    }
    return next;
}

/* Skips the command and its flags, as in `export NAME` or `declare -x NAME`. */
static const char *find_name(const char *statement)
{
    const char *next = statement;
    do {
        next += strcspn(next, " \n");
        next += strspn(next, " ");
    } while (*next == '-');
    return next;
}

/* Each shell sets the first three itself, and the last are those of shell_script.c. */
static bool is_carried_over(const char *name)
{
    return !hutch__text_is_one_of(name, "", "_", "PWD", "SHLVL", NULL) &&
           !hutch__text_starts_with(name, "__hutch_");
}

/* Maps each name to `export NAME=VALUE`. The strings need not be UTF-8. */
static json_t *parse_exports(const char *text)
{
    json_auto_t *exports = json_object();
    while (exports && *text) {
        const char *end = find_statement_end(text);
        const char *assignment = HUTCH_MIN(find_name(text), end);
        text = *end ? end + 1 : end;
        size_t name_length = strspn(assignment, HUTCH_ALPHANUMERIC "_");
        /* A name without a value is marked for export, but is in no environment. */
        if (assignment[name_length] != '=')
            continue;
        HUTCH_AUTO_FREE char *name = strndup(assignment, name_length);
        HUTCH_AUTO_FREE char *statement =
            hutch__text_format("export %.*s", (int)(end - assignment), assignment);
        if (!name || !statement)
            return NULL;
        if (is_carried_over(name) &&
            json_object_set_new(exports, name, json_string_nocheck(statement)) < 0)
            return NULL;
    }
    return HUTCH_TAKE(exports);
}

json_t *hutch__exports_compare(const char *before, const char *after)
{
    json_auto_t *changes = json_object();
    if (!changes || strcmp(before, after) == 0)
        return HUTCH_TAKE(changes);
    json_auto_t *old = parse_exports(before);
    json_auto_t *new = parse_exports(after);
    if (!old || !new)
        return NULL;
    const char *name;
    json_t *statement;
    json_object_foreach(new, name, statement) {
        if (!json_equal(statement, json_object_get(old, name)) &&
            json_object_set(changes, name, statement) < 0)
            return NULL;
    }
    json_object_foreach(old, name, statement) {
        if (!json_object_get(new, name) &&
            json_object_set_new(changes, name, json_sprintf("unset %s", name)) < 0)
            return NULL;
    }
    return HUTCH_TAKE(changes);
}

void hutch__exports_write(json_t *changes, struct hutch__buf *out)
{
    const char *name;
    json_t *statement;
    json_object_foreach(changes, name, statement) {
        hutch__buf_printf(out, "%s\n", json_string_value(statement));
    }
}
