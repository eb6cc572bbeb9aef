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
    HUTCH_TRY(hutch__file_read(path, FILE_MAX, text, err));
    if (strlen(text->data) != text->length)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%s' holds NUL bytes, as UTF-16 does; save it as UTF-8", path);
    if (hutch__text_starts_with(text->data, HUTCH_BOM))
        hutch__buf_consume(text, strlen(HUTCH_BOM));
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

/* In a config file, as in a flag, a bare name in `volumes` is a relative host path. This writes it
 * as one, so that it is not taken for a named volume. */
static int spell_out_host_paths(json_t *options, hutch_error **err)
{
    json_t *volumes = json_object_get(options, "volumes");
    if (!json_is_object(volumes))
        return 0;
    json_auto_t *paths = json_object();
    const char *source;
    json_t *target;
    json_object_foreach(volumes, source, target) {
        HUTCH_AUTO_FREE char *path =
            hutch__text_format("%s%s", hutch__is_volume_name(source) ? "./" : "", source);
        if (path && json_object_get(paths, path))
            return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
                                       "option 'volumes': '%.200s' is given twice; keep one", path);
        if (json_object_set(paths, path, target) < 0)
            return hutch__fail_memory(err);
    }
    return json_object_set(options, "volumes", paths) < 0 ? hutch__fail_memory(err) : 0;
}

static int load_options(hutch_config *config, const struct hutch__buf *text, hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(hutch__json_parse_object(text->data, text->length, &options, err));
    HUTCH_TRY(spell_out_host_paths(options, err));
    return hutch__config_load(config, options, 0, err);
}

int hutch_config_load_file(hutch_config *config, const char *path, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(read_text(path, &text, err));
    int r = load_options(config, &text, err);
    return r < 0 ? hutch__wrap(err, r, "%s", path) : add_to_files_read(config, path, err);
}

/* Any line of an env file may be a piece of a secret that runs over several lines, even a line that
 * looks like a name or like NAME=value. So a message gives the line's number, and none of its text.
 */
struct env_file {
    hutch_config *config;
    char *shown_path;
    size_t line_number;
};

static void env_file_clear(struct env_file *file)
{
    hutch_config_free(file->config);
    free(file->shown_path);
}

static int warn_of_line(const struct env_file *file, const char *problem, hutch_error **err)
{
    HUTCH_AUTO_FREE char *text =
        hutch__text_format("%s, line %zu: %s", file->shown_path, file->line_number, problem);
    if (!text ||
        json_array_append_new(file->config->warnings, hutch__json_text(text, strlen(text))) < 0)
        return hutch__fail_memory(err);
    return 0;
}

#define KEEPS(what) "the value keeps " what ", as in Docker's env files; remove what is not meant"

/* An env file's value is taken literally. If a shell or a dotenv library would read it in another
 * way, this returns a warning, and otherwise NULL. */
static const char *doubt_about_value(const char *value)
{
    size_t length = strlen(value);
    if (!length)
        return NULL;
    bool starts_with_quote = *value == '"' || *value == '\'';
    if (starts_with_quote && !strchr(value + 1, *value))
        return "the value's quote is not closed, and the next lines are read as variables of their "
               "own; for a value of several lines, export it and write only its name here";
    if (starts_with_quote && value[length - 1] == *value)
        return KEEPS("its quotes");
    if (strstr(value, " #"))
        return KEEPS("the text from its ' #' on");
    if (strchr(" \t", *value))
        return KEEPS("the blanks at its start");
    if (strchr(" \t", value[length - 1]))
        return KEEPS("the blanks at its end");
    if (strstr(value, "${"))
        return "the value's ${...} is not expanded, as in Docker's env files; write the value out";
    return NULL;
}

/* A name alone copies the caller's variable. Docker leaves out one that is not set, which is how a
 * file passes on an optional variable. */
static int read_bare_name(const struct env_file *file, char *name, hutch_error **err)
{
    for (size_t length = strlen(name); length && strchr(" \t", name[length - 1]); length--)
        name[length - 1] = '\0';
    if (getenv(name))
        return hutch_config_set(file->config, "env", name, err);
    bool is_name = !strspn(name, HUTCH_DIGITS) &&
                   hutch__text_consists_of(name, HUTCH_ALPHANUMERIC "_", 1, SIZE_MAX);
    if (!is_name)
        return hutch__fail(err, HUTCH_EINVALID,
                           "it has no '=' and is not a variable's name; write NAME=value on one "
                           "line");
    return warn_of_line(file, "it names a variable that is not set here, so it is left out", err);
}

static int read_env_line(const struct env_file *file, char *line, hutch_error **err)
{
    for (size_t length = strlen(line); length && line[length - 1] == '\r'; length--)
        line[length - 1] = '\0';
    line += strspn(line, " \t\r");
    if (strchr(line, '\r'))
        HUTCH_TRY(warn_of_line(file,
                               "a carriage return does not end a line, as in Docker's env files; "
                               "save the file with LF or CRLF line ends",
                               err));
    if (!*line || *line == '#')
        return 0;
    if (hutch__text_starts_with(line, "export "))
        line += strlen("export") + strspn(line + strlen("export"), " ");
    const char *equals = strchr(line, '=');
    if (!equals)
        return read_bare_name(file, line, err);
    HUTCH_TRY(hutch_config_set(file->config, "env", line, err));
    const char *doubt = doubt_about_value(equals + 1);
    return doubt ? warn_of_line(file, doubt, err) : 0;
}

int hutch_config_load_env_file(hutch_config *config, const char *path, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(read_text(path, &text, err));
    HUTCH_CLEANUP(env_file_clear)
    struct env_file file = { .shown_path = hutch__text_printable(path) };
    if (!file.shown_path)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch_config_new(&file.config, err));
    for (char *rest = text.data; rest;) {
        file.line_number++;
        int r = read_env_line(&file, strsep(&rest, "\n"), err);
        if (r < 0)
            return hutch__wrap(err, r, "%s, line %zu", path, file.line_number);
    }
    HUTCH_TRY(add_to_files_read(file.config, path, err));
    return hutch_config_merge(config, file.config, err);
}

const char *hutch_config_warning_at(const hutch_config *config, size_t index)
{
    return json_string_value(json_array_get(config->warnings, index));
}
