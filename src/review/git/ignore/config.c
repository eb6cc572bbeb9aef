#include "review/git/ignore/config.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "base/ignore/glob.h"
#include "base/text.h"
#include "review/git/ignore/read.h"
#include "review/git/repository/config.h"

enum { FILE_BYTES_MAX = 8 << 20, INCLUDE_DEPTH_MAX = 10, FILES_MAX = 100 };

struct reading {
    struct hutch__ignore_config *config;
    const char *git_directory;
    int depth;
    int file_count;
    bool is_out_of_memory;
};

static bool is_true(const char *value)
{
    return strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0 ||
           strcasecmp(value, "on") == 0 || strtol(value, NULL, 10) != 0;
}

/* `home` may be NULL. */
static void append_expanded(struct hutch__buf *out, const char *path, const char *home)
{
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

static bool is_include(struct reading *reading, const char *file,
                       const struct hutch__git_config *entry)
{
    if (!entry->subsection.length)
        return hutch__git_config_is(entry, "include", "path");
    return hutch__git_config_is(entry, "includeIf", "path") &&
           condition_holds(reading, file, entry->subsection.data);
}

static void take_setting(struct hutch__ignore_config *config, const struct hutch__git_config *entry,
                         const char *home)
{
    const char *value = hutch__buf_text(&entry->value);
    if (hutch__git_config_is(entry, "core", "excludesFile")) {
        hutch__buf_consume(&config->excludes_file, config->excludes_file.length);
        append_expanded(&config->excludes_file, value, home);
    } else if (hutch__git_config_is(entry, "core", "ignoreCase")) {
        config->ignores_case = is_true(value);
    } else if (hutch__git_config_is(entry, "core", "precomposeUnicode")) {
        config->is_precomposed = is_true(value);
    } else if (hutch__git_config_is(entry, "extensions", "worktreeConfig")) {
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
    append_expanded(&path, value, getenv("HOME"));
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
    if (hutch__read_regular_file(AT_FDCWD, file, 0, FILE_BYTES_MAX, &content) == ENOMEM)
        reading->is_out_of_memory = true;
    HUTCH_AUTO_GIT_CONFIG(entry, hutch__buf_text(&content));
    while (hutch__git_config_next(&entry)) {
        if (is_include(reading, file, &entry))
            include(reading, file, hutch__buf_text(&entry.value));
        else if (!entry.subsection.length)
            take_setting(reading->config, &entry, getenv("HOME"));
    }
    if (entry.is_out_of_memory)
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

bool hutch__ignore_config_parse(struct hutch__ignore_config *config, const char *text)
{
    HUTCH_AUTO_GIT_CONFIG(entry, text);
    while (hutch__git_config_next(&entry))
        if (!entry.subsection.length)
            take_setting(config, &entry, NULL);
    return !entry.is_out_of_memory && !config->excludes_file.failed;
}

void hutch__ignore_config_clear(struct hutch__ignore_config *config)
{
    hutch__buf_clear(&config->excludes_file);
}
