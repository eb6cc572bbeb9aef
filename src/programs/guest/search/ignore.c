#include "programs/guest/search/ignore.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "archive/locks.h"

/* Appends a regular file. It is no failure if the file is missing. */
static bool append_file(struct hutch__buf *text, int directory, const char *path, int flags)
{
    struct stat status;
    int stat_flags = flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0;
    if (fstatat(directory, path, &status, stat_flags) < 0)
        return errno == ENOENT || errno == ENOTDIR;
    if (!S_ISREG(status.st_mode))
        return true;
    if (status.st_size > HUTCH_IGNORE_FILE_MAX)
        return false;
    HUTCH_AUTO_CLOSE int fd = hutch__open_after_lease(directory, path, O_RDONLY | flags);
    char *room = fd < 0 ? NULL : hutch__buf_reserve(text, (size_t)status.st_size);
    ssize_t got = room ? read(fd, room, (size_t)status.st_size) : -1;
    if (got < 0)
        return false;
    hutch__buf_commit(text, (size_t)got);
    return true;
}

static bool append_rules(struct ignore_level *level, int directory, const char *path, int flags)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    if (!append_file(&text, directory, path, flags))
        return false;
    if (text.length)
        hutch__ignore_list_append(&level->list, text.data, text.length);
    return true;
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

bool ignore_level_read(struct ignore_level *level, int directory)
{
    bool read_all = true;
    HUTCH_AUTO_CLOSE int git_directory = open_git_directory(directory);
    if (git_directory >= 0) {
        level->outer = NULL;
        read_all = append_rules(level, git_directory, "info/exclude", 0);
    }
    /* A later rule wins, so .gitignore comes second. git does not follow a link to it. */
    if (!append_rules(level, directory, ".gitignore", O_NOFOLLOW))
        read_all = false;
    return hutch__ignore_list_parse(&level->list, false) && read_all;
}

void ignore_level_clear(struct ignore_level *level)
{
    hutch__ignore_list_clear(&level->list);
}

bool ignore_applies(const struct ignore_level *level, const struct split_path *path,
                    bool is_directory)
{
    for (; level; level = level->outer) {
        const struct hutch__glob *rule =
            hutch__ignore_list_find(&level->list, path->parts + level->part_count,
                                    path->count - level->part_count, is_directory);
        if (rule)
            return !rule->is_negated;
    }
    return false;
}
