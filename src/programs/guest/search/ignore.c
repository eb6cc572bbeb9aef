#include "programs/guest/search/ignore.h"

#include <fcntl.h>
#include <locale.h>
#include <string.h>
#include <sys/stat.h>

#include "archive/locks.h"
#include "base/text.h"

enum { RULES_BYTES_MAX = 8 << 20 };

/* Appends a regular file without its byte order mark, and then a newline. It is no failure if the
 * file is missing. */
static bool append_file(struct hutch__buf *text, int directory, const char *path, int flags)
{
    struct stat status;
    int stat_flags = flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0;
    if (fstatat(directory, path, &status, stat_flags) < 0)
        return errno == ENOENT || errno == ENOTDIR;
    if (!S_ISREG(status.st_mode))
        return true;
    if (status.st_size > RULES_BYTES_MAX)
        return false;
    HUTCH_AUTO_CLOSE int fd = hutch__open_after_lease(directory, path, O_RDONLY | flags);
    char *room = fd < 0 ? NULL : hutch__buf_reserve(text, (size_t)status.st_size);
    ssize_t got = room ? read(fd, room, (size_t)status.st_size) : -1;
    if (got < 0)
        return false;
    size_t length = (size_t)got;
    size_t mark_length = strlen(HUTCH_BOM);
    if (length >= mark_length && memcmp(room, HUTCH_BOM, mark_length) == 0) {
        length -= mark_length;
        memmove(room, room + mark_length, length);
    }
    hutch__buf_commit(text, length);
    hutch__buf_append(text, "\n", 1);
    return !text->failed;
}

/* Opens the directory that the first line of a file names after `prefix`, or returns -1. */
static int open_named_directory(int directory, const char *file, const char *prefix)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    if (!append_file(&text, directory, file, 0) || !text.length ||
        strncmp(text.data, prefix, strlen(prefix)) != 0)
        return -1;
    text.data[strcspn(text.data, "\r\n")] = '\0';
    return openat(directory, text.data + strlen(prefix), O_PATH | O_DIRECTORY);
}

/* In a submodule or a worktree, .git is a file that names the repository's directory. That of a
 * worktree names the main one in turn. It returns -1 if this is not the root of a repository. */
static int open_git_directory(int directory)
{
    HUTCH_AUTO_CLOSE int own = openat(directory, ".git", O_PATH | O_DIRECTORY);
    if (own < 0 && errno == ENOTDIR)
        own = open_named_directory(directory, ".git", "gitdir: ");
    int common = own < 0 ? -1 : open_named_directory(own, "commondir", "");
    return common >= 0 ? common : hutch__take_fd(&own);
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

static bool parse_rules(struct ignore_level *level)
{
    char *end = level->text.data + level->text.length;
    size_t line_count = 0;
    for (const char *at = level->text.data; at < end; at++)
        line_count += *at == '\n';
    level->rules = calloc(line_count + 1, sizeof(*level->rules));
    if (!level->rules)
        return false;
    for (char *line = level->text.data; line < end;) {
        char *newline = memchr(line, '\n', (size_t)(end - line));
        *newline = '\0';
        if (newline > line && newline[-1] == '\r')
            newline[-1] = '\0';
        trim_trailing_spaces(line);
        if (*line && *line != '#') {
            struct glob rule = glob_parse(line);
            /* For git, such a rule matches nothing, while fnmatch() would take it literally. */
            if (!rule.is_incomplete)
                level->rules[level->rule_count++] = rule;
        }
        line = newline + 1;
    }
    return true;
}

bool ignore_level_read(struct ignore_level *level, int directory)
{
    bool read_all = true;
    HUTCH_AUTO_CLOSE int git_directory = open_git_directory(directory);
    if (git_directory >= 0) {
        level->outer = NULL;
        read_all = append_file(&level->text, git_directory, "info/exclude", 0);
    }
    /* A later rule wins, so .gitignore comes second. git does not follow a link to it. */
    if (!append_file(&level->text, directory, ".gitignore", O_NOFOLLOW))
        read_all = false;
    if (level->text.failed || (level->text.length && !parse_rules(level)))
        return false;
    return read_all;
}

void ignore_level_clear(struct ignore_level *level)
{
    hutch__buf_clear(&level->text);
    free(level->rules);
}

static const struct glob *find_rule(const struct ignore_level *level, const struct split_path *path,
                                    bool is_directory)
{
    for (; level; level = level->outer) {
        for (size_t i = level->rule_count; i > 0; i--) {
            if (glob_matches(&level->rules[i - 1], path->parts + level->part_count,
                             path->count - level->part_count, is_directory))
                return &level->rules[i - 1];
        }
    }
    return NULL;
}

bool ignore_applies(const struct ignore_level *level, const struct split_path *path,
                    bool is_directory)
{
    /* For git, a ? or a set matches one byte, and not one character. */
    static locale_t bytes;
    if (!bytes)
        bytes = newlocale(LC_CTYPE_MASK, "C", (locale_t)0);
    locale_t previous = uselocale(bytes);
    const struct glob *rule = find_rule(level, path, is_directory);
    uselocale(previous);
    return rule && !rule->is_negated;
}
