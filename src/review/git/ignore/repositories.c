#include "review/git/ignore/repositories.h"

#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "review/directory.h"
#include "review/git/ignore/read.h"

/* Gives the real path that the file `name` in `directory` names after `prefix`. */
static int follow_file(const char *directory, const char *name, const char *prefix, char **out)
{
    HUTCH_AUTO_BUF struct hutch__buf line = { 0 };
    int failure = hutch__read_first_line(AT_FDCWD, hutch__path("%s/%s", directory, name).text, 0,
                                         prefix, &line);
    if (failure)
        return failure == EINVAL ? EBADMSG : failure;
    const char *target = hutch__buf_text(&line);
    *out = realpath(*target == '/' ? target : hutch__path("%s/%s", directory, target).text, NULL);
    if (!*out)
        return errno == ENOENT ? EBADMSG : errno;
    return 0;
}

/* An empty directory that is named .git is no repository. */
static int check_head(const char *git_directory)
{
    struct stat status;
    if (lstat(hutch__path("%s/HEAD", git_directory).text, &status) == 0)
        return 0;
    return errno == ENOTDIR ? ENOENT : errno;
}

static int find_own_directory(const char *top, char **out)
{
    int failure = follow_file(top, ".git", "gitdir: ", out);
    if (!failure) {
        failure = check_head(*out);
        return failure == ENOENT ? EBADMSG : failure;
    }
    if (failure != ENOENT)
        return failure;
    *out = realpath(hutch__path("%s/.git", top).text, NULL);
    return *out ? check_head(*out) : errno;
}

int hutch__git_directories_find(struct hutch__git_directories *out, const char *top)
{
    int failure = find_own_directory(top, &out->own);
    if (!failure) {
        failure = follow_file(out->own, "commondir", "", &out->common);
        if (failure == ENOENT) {
            out->common = strdup(out->own);
            failure = out->common ? 0 : ENOMEM;
        }
    }
    if (failure)
        hutch__git_directories_clear(out);
    return failure;
}

void hutch__git_directories_clear(struct hutch__git_directories *directories)
{
    free(directories->own);
    free(directories->common);
    *directories = (struct hutch__git_directories){ 0 };
}

/* Follows `relative` from `path` by its text alone. It returns false if that leaves the top. */
static bool resolve(struct hutch__buf *path, char *relative)
{
    if (*relative == '/')
        return false;
    char *rest = NULL;
    for (char *part = strtok_r(relative, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (strcmp(part, "..") == 0) {
            if (!path->length)
                return false;
            const char *slash = strrchr(path->data, '/');
            hutch__path_pop(path, slash ? (size_t)(slash - path->data) : 0);
        } else if (strcmp(part, ".") != 0) {
            hutch__path_push(path, part);
        }
    }
    return path->length && !path->failed;
}

int hutch__open_git_directory_in_clone(int clone, const char *path)
{
    HUTCH_AUTO_BUF struct hutch__buf place = { 0 };
    hutch__buf_printf(&place, "%s", path);
    size_t length = hutch__path_push(&place, ".git");
    if (place.failed)
        return -1;
    const char *name;
    HUTCH_AUTO_CLOSE int top = hutch__open_parent(clone, place.data, &name);
    int git_directory = hutch__open_directory(top, name);
    if (git_directory >= 0 || errno != ENOTDIR)
        return git_directory;

    HUTCH_AUTO_BUF struct hutch__buf line = { 0 };
    hutch__path_pop(&place, length);
    if (hutch__read_first_line(top, ".git", O_NOFOLLOW, "gitdir: ", &line) != 0 || !line.length ||
        !resolve(&place, line.data))
        return -1;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(clone, place.data, &name);
    return hutch__open_directory(parent, name);
}
