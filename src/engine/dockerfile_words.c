#include "engine/dockerfile_words.h"

#include <string.h>

#include "base/text.h"

enum { NESTING_MAX = 16 };

struct hutch__dockerfile_word hutch__dockerfile_next_word(const char **rest, char escape)
{
    const char *start = *rest + strspn(*rest, HUTCH_DOCKERFILE_BLANKS);
    const char *end = start;
    char quote = '\0';
    for (; *end && (quote || !strchr(HUTCH_DOCKERFILE_BLANKS, *end)); end++) {
        if (*end == escape && quote != '\'' && end[1])
            end++;
        else if (*end == quote)
            quote = '\0';
        else if (!quote && (*end == '"' || *end == '\''))
            quote = *end;
    }
    *rest = end;
    return (struct hutch__dockerfile_word){ start, (size_t)(end - start) };
}

struct expansion {
    const char *next;
    const char *end;
    char escape;
    const json_t *variables;
    int depth;
};

static bool expand_until(struct expansion *expansion, char stop, struct hutch__buf *out);

static bool take(struct expansion *expansion, char wanted)
{
    if (expansion->next == expansion->end || *expansion->next != wanted)
        return false;
    expansion->next++;
    return true;
}

/* Reads a variable's name, and returns its value, or NULL if it is not set. */
static const char *take_variable(struct expansion *expansion)
{
    const char *name = expansion->next;
    while (expansion->next < expansion->end && strchr(HUTCH_ALPHANUMERIC "_", *expansion->next))
        expansion->next++;
    return json_string_value(
        json_object_getn(expansion->variables, name, (size_t)(expansion->next - name)));
}

/* Expands what follows a dollar sign. */
/* NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX limits the depth. */
static bool expand_variable(struct expansion *expansion, struct hutch__buf *out)
{
    bool has_braces = take(expansion, '{');
    const char *value = take_variable(expansion);
    if (!has_braces || take(expansion, '}')) {
        hutch__buf_printf(out, "%s", value ? value : "");
        return true;
    }
    if (take(expansion, ':') && value && !*value)
        value = NULL;
    bool is_default = take(expansion, '-');
    bool is_alternative = !is_default && take(expansion, '+');
    if (!is_default && !is_alternative && !take(expansion, '?'))
        return false;

    HUTCH_AUTO_BUF struct hutch__buf operand = { 0 };
    if (++expansion->depth > NESTING_MAX || !expand_until(expansion, '}', &operand))
        return false;
    expansion->depth--;
    if ((is_default && !value) || (is_alternative && value))
        value = hutch__buf_text(&operand);
    hutch__buf_printf(out, "%s", value ? value : "");
    out->failed = out->failed || operand.failed;
    return true;
}

/* If `stop` is NUL, this expands the rest of the word. */
/* NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX limits the depth. */
static bool expand_until(struct expansion *expansion, char stop, struct hutch__buf *out)
{
    char quote = '\0';
    while (expansion->next < expansion->end) {
        char character = *expansion->next++;
        if (!quote && character == stop)
            return true;
        if (character == quote) {
            quote = '\0';
        } else if (!quote && (character == '"' || character == '\'')) {
            quote = character;
        } else if (quote != '\'' && character == '$') {
            if (!expand_variable(expansion, out))
                return false;
        } else {
            if (quote != '\'' && character == expansion->escape && expansion->next < expansion->end)
                character = *expansion->next++;
            hutch__buf_append(out, &character, 1);
        }
    }
    return !stop;
}

bool hutch__dockerfile_expand(struct hutch__dockerfile_word word, char escape,
                              const json_t *variables, struct hutch__buf *out)
{
    struct expansion expansion = {
        .next = word.text, .end = word.text + word.length, .escape = escape, .variables = variables
    };
    return expand_until(&expansion, '\0', out);
}
