#include "review/git/repository/config.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "review/git/repository/files.h"

/* Each of the next three takes the text at the start of what it reads, and returns the rest. */

static const char *read_name(const char *at, struct hutch__buf *name)
{
    size_t length = strspn(at, HUTCH_ALPHANUMERIC "-.");
    hutch__buf_consume(name, name->length);
    hutch__buf_append(name, at, length);
    return at + length + strspn(at + length, " \t\r");
}

static const char *read_section(const char *at, struct hutch__git_config *config)
{
    at = read_name(at + 1, &config->section);
    hutch__buf_consume(&config->subsection, config->subsection.length);
    if (*at == '"') {
        for (at++; *at && *at != '"' && *at != '\n'; at++) {
            if (*at == '\\' && at[1])
                at++;
            hutch__buf_append(&config->subsection, at, 1);
        }
    }
    at += strcspn(at, "]\n");
    return *at ? at + 1 : at;
}

static char unescape(char letter)
{
    switch (letter) {
    case 'n':
        return '\n';
    case 't':
        return '\t';
    case 'b':
        return '\b';
    default:
        return letter;
    }
}

static const char *read_value(const char *at, struct hutch__buf *value)
{
    hutch__buf_consume(value, value->length);
    if (*at != '=') {
        hutch__buf_printf(value, "true");
        return at;
    }
    bool is_quoted = false;
    size_t spaces = 0; /* They count only if more of the value follows. */
    for (at++; *at && *at != '\n' && (is_quoted || !strchr("#;", *at)); at++) {
        if (!is_quoted && strchr(" \t\r", *at)) {
            spaces += value->length > 0;
            continue;
        }
        for (; spaces; spaces--)
            hutch__buf_append(value, " ", 1);
        if (*at == '"')
            is_quoted = !is_quoted;
        else if (hutch__text_starts_with(at, "\\\n") || hutch__text_starts_with(at, "\\\r\n"))
            at = strchr(at, '\n');
        else if (*at == '\\' && at[1])
            hutch__buf_append(value, &(char){ unescape(*++at) }, 1);
        else
            hutch__buf_append(value, at, 1);
    }
    return at;
}

bool hutch__git_config_next(struct hutch__git_config *config)
{
    const char *at = config->next;
    while (*at && !strchr(HUTCH_ALPHANUMERIC, *at)) {
        if (*at == '[')
            at = read_section(at, config);
        else if (*at == '#' || *at == ';')
            at += strcspn(at, "\n");
        else
            at++; /* white space, or a byte order mark */
    }
    config->start = at;
    config->next = *at ? read_value(read_name(at, &config->key), &config->value) : at;
    config->is_out_of_memory = config->section.failed || config->subsection.failed ||
                               config->key.failed || config->value.failed;
    return *at && !config->is_out_of_memory;
}

bool hutch__git_config_is(const struct hutch__git_config *config, const char *section,
                          const char *key)
{
    return strcasecmp(hutch__buf_text(&config->section), section) == 0 &&
           strcasecmp(hutch__buf_text(&config->key), key) == 0;
}

void hutch__git_config_clear(struct hutch__git_config *config)
{
    hutch__buf_clear(&config->section);
    hutch__buf_clear(&config->subsection);
    hutch__buf_clear(&config->key);
    hutch__buf_clear(&config->value);
}

char *hutch__git_config_get(int git_dir, const char *section, const char *key)
{
    /* `git sparse-checkout` moves core.bare and core.worktree to the second file. */
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    if (hutch__git_read_file(git_dir, "config", &text, NULL) < 0)
        return NULL;
    hutch__buf_printf(&text, "\n");
    if (hutch__git_read_file(git_dir, "config.worktree", &text, NULL) < 0)
        return NULL;
    char *value = NULL;
    HUTCH_AUTO_GIT_CONFIG(config, hutch__buf_text(&text));
    while (hutch__git_config_next(&config)) {
        if (config.subsection.length || !hutch__git_config_is(&config, section, key))
            continue;
        free(value);
        value = hutch__buf_take(&config.value);
    }
    return value;
}
