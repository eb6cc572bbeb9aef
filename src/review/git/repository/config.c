/* The syntax is that of git-config(1). */
#include "review/git/repository/config.h"

#include <string.h>

#include "base/text.h"
#include "review/git/repository/files.h"

#define NAME_CHARACTERS HUTCH_ALPHANUMERIC "-."

static void read_name(struct hutch__git_config *config, char *out, size_t size)
{
    size_t length = strspn(config->next, NAME_CHARACTERS);
    memset(out, 0, size);
    for (size_t i = 0; length < size && i < length; i++) {
        char byte = config->next[i];
        out[i] = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    }
    config->next += length;
}

static void read_section(struct hutch__git_config *config)
{
    config->next++;
    read_name(config, config->section, sizeof(config->section));
    if (*config->next == ']') {
        config->next++;
        return;
    }
    config->section[0] = '\0';
    config->next += strcspn(config->next, "\n");
}

static char unescape(char byte)
{
    if (byte == 'n')
        return '\n';
    return (char)(byte == 't' ? '\t' : byte);
}

static void read_value(struct hutch__git_config *config)
{
    const char *at = config->next + strspn(config->next, " \t");
    bool is_quoted = false;
    size_t length = 0; /* without the white space at the end */
    for (; *at && *at != '\n' && (is_quoted || !strchr("#;", *at)); at++) {
        char byte = *at;
        bool is_space = !is_quoted && strchr(" \t\r", byte);
        if (byte == '"') {
            is_quoted = !is_quoted;
            continue;
        }
        if (byte == '\\' && at[1]) {
            if (*++at == '\n')
                continue;
            byte = unescape(*at);
        }
        hutch__buf_append(&config->value, &byte, 1);
        if (!is_space)
            length = config->value.length;
    }
    hutch__path_pop(&config->value, length);
    config->next = at;
}

bool hutch__git_config_next(struct hutch__git_config *config)
{
    for (;;) {
        config->next += strspn(config->next, " \t\r\n");
        if (!*config->next)
            return false;
        if (strchr(NAME_CHARACTERS, *config->next))
            break;
        if (*config->next == '[')
            read_section(config);
        else
            config->next += strcspn(config->next, "\n");
    }
    config->start = config->next;
    read_name(config, config->key, sizeof(config->key));
    config->next += strspn(config->next, " \t");
    hutch__buf_clear(&config->value);
    if (*config->next == '=') {
        config->next++;
        read_value(config);
    } else {
        hutch__buf_printf(&config->value, "true");
    }
    return true;
}

bool hutch__git_config_is(const struct hutch__git_config *config, const char *section,
                          const char *key)
{
    return strcmp(config->section, section) == 0 && strcmp(config->key, key) == 0;
}

void hutch__git_config_clear(struct hutch__git_config *config)
{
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
        if (!hutch__git_config_is(&config, section, key))
            continue;
        free(value);
        value = hutch__buf_take(&config.value);
    }
    return value;
}
