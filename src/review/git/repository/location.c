/* The files are read as gitrepository-layout(5) describes them. git itself is not run, since a
 * repository's config can make it run other programs. */
#include "review/git/repository/location.h"

#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "review/git/repository/config.h"
#include "review/git/repository/files.h"
#include "state/cover.h"

void hutch__git_location_clear(struct hutch__git_location *location)
{
    free(location->named);
    free(location->named_back);
    free(location->git_dir);
    free(location->common_dir);
    hutch__close(&location->git_fd);
    hutch__close(&location->common_fd);
}

/* Returns a file's text without the line ends at its end, or NULL. */
static char *read_line(int directory, const char *name)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    if (hutch__git_read_file(directory, name, &text, NULL) < 0)
        return NULL;
    while (text.length && strchr("\r\n", text.data[text.length - 1]))
        hutch__path_pop(&text, text.length - 1);
    return hutch__buf_take(&text);
}

static char *resolve(const char *directory, const char *path)
{
    if (*path == '/')
        return realpath(path, NULL);
    return realpath(hutch__path("%s/%s", directory, path).text, NULL);
}

bool hutch__git_path_leads_to(const char *directory, const char *path, const char *wanted)
{
    HUTCH_AUTO_FREE char *real = resolve(directory, path);
    const char *rest = real ? hutch__path_below(real, wanted) : NULL;
    return rest && !*rest;
}

bool hutch__git_has_reftable(int git_dir)
{
    return hutch__git_has_entry(git_dir, "reftable");
}

/* Opens `common_dir` if it is a repository, and the git directory at `path` within it. All that is
 * checked afterwards is read through these descriptors, so no rename can put another repository in
 * the place of the one that was checked. */
static bool open_repository(struct hutch__git_location *out, const char *path)
{
    static const char *const names[] = { "HEAD", "objects", "refs" };
    hutch__close(&out->git_fd);
    hutch__close(&out->common_fd);
    if (!out->common_dir)
        return false;
    out->common_fd = hutch__open_directory(AT_FDCWD, out->common_dir);
    for (size_t i = 0; i < HUTCH_COUNT(names); i++)
        if (!hutch__git_has_entry(out->common_fd, names[i]))
            return false;
    out->git_fd = hutch__git_open_directory(out->common_fd, path);
    return out->git_fd >= 0;
}

static bool open_whole_repository(struct hutch__git_location *out)
{
    free(out->common_dir);
    out->common_dir = out->git_dir ? strdup(out->git_dir) : NULL;
    return open_repository(out, "");
}

/* A worktree's git directory is REPOSITORY/worktrees/NAME, and its file "gitdir" names the
 * worktree's .git. The repository is taken from that layout and not from the file "commondir",
 * which a sandbox that has forged the git directory could point anywhere. */
static bool is_worktree(const char *directory, struct hutch__git_location *out)
{
    out->common_dir = resolve(out->git_dir, "../..");
    if (!out->common_dir || !hutch__text_starts_with(out->git_dir, out->common_dir))
        return false;
    const char *rest = out->git_dir + strlen(out->common_dir);
    if (!hutch__text_starts_with(rest, "/worktrees/") || !open_repository(out, rest + 1))
        return false;
    HUTCH_AUTO_FREE char *back = read_line(out->git_fd, "gitdir");
    if (!back || !hutch__text_ends_with(back, "/.git"))
        return false;
    back[strlen(back) - strlen(".git")] = '\0';
    return hutch__git_path_leads_to(out->git_dir, back, directory);
}

/* A submodule's git directory is a whole repository, whose core.worktree names the submodule. */
static bool is_submodule(const char *directory, struct hutch__git_location *out)
{
    if (!open_whole_repository(out))
        return false;
    out->named_back = hutch__git_config_get(out->git_fd, "core", "worktree");
    return out->named_back && hutch__git_path_leads_to(out->git_dir, out->named_back, directory);
}

static void settle(struct hutch__git_location *out, enum hutch__git_kind kind)
{
    out->kind = kind;
    if (kind != HUTCH_GIT_NONE && kind != HUTCH_GIT_UNCONFIRMED)
        return;
    hutch__close(&out->git_fd);
    hutch__close(&out->common_fd);
    free(HUTCH_TAKE(out->common_dir));
}

static enum hutch__git_kind follow_file(const char *directory, int fd,
                                        struct hutch__git_location *out)
{
    static const char prefix[] = "gitdir: ";
    HUTCH_AUTO_FREE char *text = read_line(fd, ".git");
    if (!text || !hutch__text_starts_with(text, prefix))
        return HUTCH_GIT_UNCONFIRMED;
    out->named = strdup(text + strlen(prefix));
    out->git_dir = out->named ? resolve(directory, out->named) : NULL;
    if (!out->git_dir)
        return HUTCH_GIT_UNCONFIRMED;
    if (is_worktree(directory, out))
        return HUTCH_GIT_WORKTREE;
    return is_submodule(directory, out) ? HUTCH_GIT_SUBMODULE : HUTCH_GIT_UNCONFIRMED;
}

void hutch__git_locate_at(const char *git_dir, struct hutch__git_location *out)
{
    out->git_dir = realpath(git_dir, NULL);
    settle(out, open_whole_repository(out) ? HUTCH_GIT_DIRECTORY : HUTCH_GIT_NONE);
}

void hutch__git_locate(const char *directory, struct hutch__git_location *out)
{
    HUTCH_AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (!hutch__stat_entry(fd, ".git", &status) || !status.st_mode)
        return;
    if (S_ISDIR(status.st_mode))
        hutch__git_locate_at(hutch__path("%s/.git", directory).text, out);
    else
        settle(out, follow_file(directory, fd, out));
}
