/* Loading options from files: a JSON config, and an env file of NAME=value lines. */
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "config/config.h"
#include "config/values.h"

enum { FILE_MAX = 4 << 20 };

static int read_text(const char *path, struct hutch__buf *text, hutch_error **err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    HUTCH_TRY(hutch__file_read(path, FILE_MAX, text, err));
    if (strlen(text->data) != text->length)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%s' holds NUL bytes, as UTF-16 does; save it as UTF-8", path);
    if (hutch__text_starts_with(text->data, byte_order_mark))
        hutch__buf_consume(text, strlen(byte_order_mark));
    return 0;
}

static int add_to_files_read(hutch_config *config, const char *path, hutch_error **err)
{
    struct hutch__path real;
    HUTCH_TRY(hutch__path_absolute(path, &real, err));
    if (json_array_append_new(config->files, hutch__json_text(real.text, strlen(real.text))) < 0)
        return hutch__fail_memory(err);
    return 0;
}

int hutch_config_load_file(hutch_config *config, const char *path, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(read_text(path, &text, err));
    int r = hutch_config_load_json(config, text.data, text.length, 0, err);
    return r < 0 ? hutch__wrap(err, r, "%s", path) : add_to_files_read(config, path, err);
}

/* An env file's value is taken literally. This names the part of it that a shell would have
 * dropped, for a warning, or returns NULL if there is none. */
static const char *what_a_shell_would_drop(const char *value)
{
    size_t length = strlen(value);
    if (length >= 2 && (*value == '"' || *value == '\'') && value[length - 1] == *value)
        return "its quotes";
    if (strstr(value, " #"))
        return "the text from its ' #' on";
    return length && strchr(" \t", value[length - 1]) ? "the blanks at its end" : NULL;
}

static int read_env_line(hutch_config *config, char *line, hutch_error **err)
{
    line += strspn(line, " \t");
    if (!*line || *line == '#')
        return 0;
    if (hutch__text_starts_with(line, "export "))
        line += strlen("export") + strspn(line + strlen("export"), " ");
    size_t name_length = strcspn(line, "=");
    if (!line[name_length]) {
        while (name_length && strchr(" \t", line[name_length - 1]))
            line[--name_length] = '\0';
        /* The message does not quote the line, which may belong to a secret of several lines. */
        if (!getenv(line))
            return hutch__fail(err, HUTCH_EINVALID,
                               "it has no '=' and names no variable that is set here; write "
                               "NAME=value on one line");
    }
    HUTCH_TRY(hutch_config_set(config, "env", line, err));
    const char *kept = line[name_length] ? what_a_shell_would_drop(line + name_length + 1) : NULL;
    if (!kept)
        return 0;
    json_t *warning = json_sprintf(
        "the value of %.*s keeps %s, as in Docker's env files; remove what is not meant",
        (int)name_length, line, kept);
    return json_array_append_new(config->warnings, warning) < 0 ? hutch__fail_memory(err) : 0;
}

int hutch_config_load_env_file(hutch_config *config, const char *path, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_AUTO(hutch_config) from_file = NULL;
    HUTCH_TRY(read_text(path, &text, err));
    HUTCH_TRY(hutch_config_new(&from_file, err));
    char *next = text.data;
    for (size_t number = 1; *next; number++) {
        char *line = next;
        size_t length = strcspn(line, "\r\n");
        next += length + strspn(line + length, "\r");
        if (*next == '\n')
            next++;
        line[length] = '\0';
        int r = read_env_line(from_file, line, err);
        if (r < 0)
            return hutch__wrap(err, r, "%s, line %zu", path, number);
    }
    HUTCH_TRY(add_to_files_read(from_file, path, err));
    return hutch_config_merge(config, from_file, err);
}

const char *hutch_config_warning_at(const hutch_config *config, size_t index)
{
    return json_string_value(json_array_get(config->warnings, index));
}
