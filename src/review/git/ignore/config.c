#include "review/git/ignore/config.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "base/ignore/glob.h"
#include "base/text.h"
#include "review/git/ignore/read.h"

enum { FILE_BYTES_MAX = 8 << 20, INCLUDE_DEPTH_MAX = 10, FILES_MAX = 100 };

struct reading {
    struct hutch__ignore_config *config;
    const char *git_directory;
    int depth;
    int file_count;
    bool is_out_of_memory;
};

struct entry {
    struct hutch__buf section;
    struct hutch__buf subsection;
    struct hutch__buf key;
    struct hutch__buf value;
};

static void entry_clear(struct entry *entry)
{
    hutch__buf_clear(&entry->section);
    hutch__buf_clear(&entry->subsection);
    hutch__buf_clear(&entry->key);
    hutch__buf_clear(&entry->value);
}

/* Each of the next three takes the text at the start of what it reads, and returns the rest. */

static const char *read_name(const char *at, struct hutch__buf *name)
{
    size_t length = strspn(at, HUTCH_ALPHANUMERIC "-.");
    hutch__buf_consume(name, name->length);
    hutch__buf_append(name, at, length);
    return at + length + strspn(at + length, " \t\r");
}

static const char *read_section(const char *at, struct entry *entry)
{
    at = read_name(at + 1, &entry->section);
    hutch__buf_consume(&entry->subsection, entry->subsection.length);
    if (*at == '"') {
        for (at++; *at && *at != '"' && *at != '\n'; at++) {
            if (*at == '\\' && at[1])
                at++;
            hutch__buf_append(&entry->subsection, at, 1);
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

static bool is_true(const char *value)
{
    return strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0 ||
           strcasecmp(value, "on") == 0 || strtol(value, NULL, 10) != 0;
}

static void append_expanded(struct hutch__buf *out, const char *path)
{
    const char *home = getenv("HOME");
    if (home && hutch__text_starts_with(path, "~/"))
        hutch__buf_printf(out, "%s%s", home, path + 1);
    else
        hutch__buf_printf(out, "%s", path);
}

static void append_directory_of(struct hutch__buf *out, const char *file)
{
    const char *slash = strrchr(file, '/');
    if (slash)
        hutch__buf_append(out, file, (size_t)(slash + 1 - file));
}

/* Matches the whole of a path. It changes `pattern`, in which a last slash stands for all below. */
static bool matches(struct reading *reading, struct hutch__buf *pattern, const char *path,
                    bool ignores_case)
{
    if (hutch__text_ends_with(hutch__buf_text(pattern), "/"))
        hutch__buf_printf(pattern, "**");
    HUTCH_AUTO_FREE char *copy = strdup(path);
    HUTCH_AUTO_FREE const char **parts = calloc(strlen(path) + 1, sizeof(*parts));
    if (!copy || !parts || pattern->failed) {
        reading->is_out_of_memory = true;
        return false;
    }
    size_t count = 0;
    char *rest = NULL;
    for (char *part = strtok_r(copy, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
        parts[count++] = part;
    struct hutch__glob glob = hutch__glob_parse(pattern->data);
    glob.ignores_case = ignores_case;
    return count && hutch__glob_matches(&glob, parts, count, true);
}

static bool is_in_directory(struct reading *reading, const char *file, const char *wanted,
                            bool ignores_case)
{
    HUTCH_AUTO_BUF struct hutch__buf pattern = { 0 };
    bool is_in_home = hutch__text_starts_with(wanted, "~/") && getenv("HOME");
    if (is_in_home || hutch__text_starts_with(wanted, "./")) {
        HUTCH_AUTO_FREE char *real = realpath(is_in_home ? getenv("HOME") : file, NULL);
        if (!real)
            return false;
        if (is_in_home)
            hutch__buf_printf(&pattern, "%s/", real);
        else
            append_directory_of(&pattern, real);
        wanted += 2;
    } else if (*wanted != '/') {
        hutch__buf_printf(&pattern, "**/");
    }
    hutch__buf_printf(&pattern, "%s", wanted);
    return matches(reading, &pattern, reading->git_directory, ignores_case);
}

static bool is_on_branch(struct reading *reading, const char *wanted)
{
    HUTCH_AUTO_FREE char *head = hutch__text_format("%s/HEAD", reading->git_directory);
    HUTCH_AUTO_BUF struct hutch__buf branch = { 0 };
    if (!head || hutch__read_first_line(AT_FDCWD, head, 0, "ref: refs/heads/", &branch) != 0)
        return false;
    HUTCH_AUTO_BUF struct hutch__buf pattern = { 0 };
    hutch__buf_printf(&pattern, "/%s", wanted);
    return matches(reading, &pattern, hutch__buf_text(&branch), false);
}

/* A condition of any other kind, such as "hasconfig:", counts as false. */
static bool condition_holds(struct reading *reading, const char *file, const char *condition)
{
    const char *colon = strchr(condition, ':');
    if (!reading->git_directory || !colon)
        return false;
    if (hutch__text_starts_with(condition, "gitdir:"))
        return is_in_directory(reading, file, colon + 1, false);
    if (hutch__text_starts_with(condition, "gitdir/i:"))
        return is_in_directory(reading, file, colon + 1, true);
    return hutch__text_starts_with(condition, "onbranch:") && is_on_branch(reading, colon + 1);
}

static bool has_name(const struct entry *entry, const char *section, const char *key)
{
    return strcasecmp(hutch__buf_text(&entry->section), section) == 0 &&
           strcasecmp(hutch__buf_text(&entry->key), key) == 0;
}

static bool is_include(struct reading *reading, const char *file, const struct entry *entry)
{
    if (!entry->subsection.length)
        return has_name(entry, "include", "path");
    return has_name(entry, "includeIf", "path") &&
           condition_holds(reading, file, entry->subsection.data);
}

static void take_setting(struct hutch__ignore_config *config, const struct entry *entry)
{
    const char *value = hutch__buf_text(&entry->value);
    if (has_name(entry, "core", "excludesFile")) {
        hutch__buf_consume(&config->excludes_file, config->excludes_file.length);
        append_expanded(&config->excludes_file, value);
    } else if (has_name(entry, "core", "ignoreCase")) {
        config->ignores_case = is_true(value);
    } else if (has_name(entry, "core", "precomposeUnicode")) {
        config->is_precomposed = is_true(value);
    } else if (has_name(entry, "extensions", "worktreeConfig")) {
        config->has_worktree_config = is_true(value);
    }
}

static void read_file(struct reading *reading, const char *file);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INCLUDE_DEPTH_MAX */
static void include(struct reading *reading, const char *file, const char *value)
{
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    if (*value != '/' && *value != '~')
        append_directory_of(&path, file);
    append_expanded(&path, value);
    reading->depth++;
    if (path.failed)
        reading->is_out_of_memory = true;
    else if (reading->depth <= INCLUDE_DEPTH_MAX && reading->file_count++ < FILES_MAX)
        read_file(reading, hutch__buf_text(&path));
    reading->depth--;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by INCLUDE_DEPTH_MAX */
static void read_file(struct reading *reading, const char *file)
{
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    HUTCH_CLEANUP(entry_clear) struct entry entry = { 0 };
    if (hutch__read_regular_file(AT_FDCWD, file, 0, FILE_BYTES_MAX, &content) == ENOMEM)
        reading->is_out_of_memory = true;
    const char *at = hutch__buf_text(&content);
    while (*at) {
        if (*at == '[') {
            at = read_section(at, &entry);
        } else if (strchr(HUTCH_ALPHANUMERIC, *at)) {
            at = read_value(read_name(at, &entry.key), &entry.value);
            if (is_include(reading, file, &entry))
                include(reading, file, hutch__buf_text(&entry.value));
            else if (!entry.subsection.length)
                take_setting(reading->config, &entry);
        } else if (*at == '#' || *at == ';') {
            at += strcspn(at, "\n");
        } else {
            at++; /* white space, or a byte order mark */
        }
    }
    if (entry.section.failed || entry.subsection.failed || entry.key.failed || entry.value.failed)
        reading->is_out_of_memory = true;
}

static void read_file_in(struct reading *reading, const char *directory, const char *name)
{
    if (!directory)
        return;
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s/%s", directory, name);
    if (path)
        read_file(reading, path);
    else
        reading->is_out_of_memory = true;
}

bool hutch__ignore_config_read(struct hutch__ignore_config *config, const char *git_directory,
                               const char *common_directory)
{
    struct reading reading = { .config = config, .git_directory = git_directory };
    const char *home = getenv("HOME");
    const char *config_home = getenv("XDG_CONFIG_HOME");
    HUTCH_AUTO_BUF struct hutch__buf user_directory = { 0 };
    if (config_home && *config_home)
        hutch__buf_printf(&user_directory, "%s/git", config_home);
    else if (home)
        hutch__buf_printf(&user_directory, "%s/.config/git", home);
    if (user_directory.length)
        hutch__buf_printf(&config->excludes_file, "%s/ignore", user_directory.data);

    const char *skips_system = getenv("GIT_CONFIG_NOSYSTEM");
    const char *system_file = getenv("GIT_CONFIG_SYSTEM");
    const char *user_file = getenv("GIT_CONFIG_GLOBAL");
    if (!skips_system || !is_true(skips_system))
        read_file(&reading, system_file ? system_file : "/etc/gitconfig");
    if (user_file) {
        read_file(&reading, user_file);
    } else {
        read_file_in(&reading, user_directory.data, "config");
        read_file_in(&reading, home, ".gitconfig");
    }
    read_file_in(&reading, common_directory, "config");
    if (config->has_worktree_config)
        read_file_in(&reading, git_directory, "config.worktree");
    return !reading.is_out_of_memory && !user_directory.failed && !config->excludes_file.failed;
}

void hutch__ignore_config_clear(struct hutch__ignore_config *config)
{
    hutch__buf_clear(&config->excludes_file);
}
