#include "review/git/repository/mirror.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/text.h"
#include "review/clone/file_copy.h"
#include "review/git/repository/files.h"

/* git takes no file with this name for a ref or an object. */
static const char draft[] = ".hutch-draft";

/* One entry that is being copied. */
struct entry {
    int from;
    int to;
    const char *name;
    int depth;
    bool only_adds;
};

static bool give_away(const struct hutch__mirror *mirror, int fd)
{
    return geteuid() != 0 || fchown(fd, mirror->owner, mirror->group) == 0;
}

int hutch__mirror_directory(const struct hutch__mirror *mirror, int directory, const char *name)
{
    HUTCH_AUTO_CLOSE int fd = hutch__open_directory(directory, name);
    if (fd >= 0 || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP))
        return hutch__take_fd(&fd);
    if (!hutch__git_remove(directory, name) || mkdirat(directory, name, 0700) < 0)
        return -1;
    /* Whoever may write to the project may write here, so the mode is the parent's. */
    struct stat parent;
    fd = hutch__open_directory(directory, name);
    if (fd < 0 || fstat(directory, &parent) < 0 || !give_away(mirror, fd) ||
        fchmod(fd, (parent.st_mode & 0777) | S_IRWXU) < 0)
        return -1;
    return hutch__take_fd(&fd);
}

static bool put_draft_in_place(int to, const char *name)
{
    if (renameat(to, draft, to, name) == 0)
        return true;
    return errno == EISDIR && hutch__git_remove(to, name) && renameat(to, draft, to, name) == 0;
}

bool hutch__mirror_write(const struct hutch__mirror *mirror, int to, const char *name,
                         const struct hutch__buf *content)
{
    HUTCH_AUTO_BUF struct hutch__buf present = { 0 };
    if (hutch__git_read_file(to, name, &present, NULL) == 0 && present.length == content->length &&
        memcmp(hutch__buf_text(&present), hutch__buf_text(content), content->length) == 0)
        return true;
    struct stat parent;
    if (fstat(to, &parent) < 0 || !hutch__git_remove(to, draft))
        return false;
    HUTCH_AUTO_CLOSE int fd = openat(to, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && hutch__write_all(fd, hutch__buf_text(content), content->length) == 0 &&
           give_away(mirror, fd) && fchmod(fd, parent.st_mode & 0666) == 0 &&
           put_draft_in_place(to, name);
}

static bool copy_file(const struct hutch__mirror *mirror, const struct entry *entry)
{
    struct stat status;
    HUTCH_AUTO_CLOSE int from = hutch__git_open_file(entry->from, entry->name, &status);
    /* git on the host may have deleted it meanwhile. */
    if (from < 0)
        return errno == ENOENT;
    if (!hutch__git_remove(entry->to, draft))
        return false;
    struct hutch__file_copy copy = { from, &status, entry->to, draft, mirror->cancel };
    HUTCH_AUTO_CLOSE int fd = hutch__file_copy(&copy);
    /* git compares the time of the index with the times in it. */
    const struct timespec times[] = { status.st_atim, status.st_mtim };
    return fd >= 0 && give_away(mirror, fd) && fchmod(fd, status.st_mode & 0777) == 0 &&
           futimens(fd, times) == 0 && put_draft_in_place(entry->to, entry->name);
}

static bool copy_link(const struct hutch__mirror *mirror, const struct entry *entry)
{
    HUTCH_AUTO_FREE char *target = calloc(1, PATH_MAX + 1);
    if (!target || readlinkat(entry->from, entry->name, target, PATH_MAX) < 0 ||
        !hutch__git_remove(entry->to, draft) || symlinkat(target, entry->to, draft) < 0)
        return false;
    if (geteuid() == 0 &&
        fchownat(entry->to, draft, mirror->owner, mirror->group, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    return put_draft_in_place(entry->to, entry->name);
}

static bool copy_entry(const struct hutch__mirror *mirror, const struct entry *entry);

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static bool copy_directory(const struct hutch__mirror *mirror, const struct entry *entry)
{
    if (entry->depth > HUTCH_REVIEW_DEPTH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    HUTCH_AUTO_CLOSE int from = hutch__open_directory(entry->from, entry->name);
    HUTCH_AUTO_NAMES(wanted);
    if (from < 0 || !hutch__names_read(from, &wanted))
        return errno == ENOENT;
    HUTCH_AUTO_CLOSE int to = hutch__mirror_directory(mirror, entry->to, entry->name);
    HUTCH_AUTO_NAMES(present);
    if (to < 0 || (!entry->only_adds && !hutch__names_read(to, &present)))
        return false;
    for (size_t i = 0; i < present.count; i++)
        if (!hutch__git_has_entry(from, present.items[i]) &&
            !hutch__git_remove(to, present.items[i]))
            return false;
    for (size_t i = 0; i < wanted.count; i++) {
        struct entry child = { from, to, wanted.items[i], entry->depth + 1, entry->only_adds };
        if (!copy_entry(mirror, &child))
            return false;
    }
    return true;
}

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_mode == other->st_mode && one->st_size == other->st_size &&
           one->st_mtim.tv_sec == other->st_mtim.tv_sec &&
           one->st_mtim.tv_nsec == other->st_mtim.tv_nsec;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static bool copy_entry(const struct hutch__mirror *mirror, const struct entry *entry)
{
    if (hutch_cancel_triggered(mirror->cancel)) {
        errno = ECANCELED;
        return false;
    }
    struct stat wanted;
    struct stat present;
    /* A copy of a lock that git holds on the host would never be released. */
    if (hutch__text_ends_with(entry->name, ".lock"))
        return entry->only_adds || hutch__git_remove(entry->to, entry->name);
    if (!hutch__stat_entry(entry->from, entry->name, &wanted) ||
        !hutch__stat_entry(entry->to, entry->name, &present))
        return false;
    if (S_ISDIR(wanted.st_mode))
        return copy_directory(mirror, entry);
    if (entry->only_adds && present.st_mode)
        return true;
    if (S_ISREG(wanted.st_mode))
        return is_same_file(&wanted, &present) || copy_file(mirror, entry);
    if (S_ISLNK(wanted.st_mode))
        return copy_link(mirror, entry);
    return hutch__git_remove(entry->to, entry->name);
}

bool hutch__mirror_replace(const struct hutch__mirror *mirror, int from, int to, const char *name)
{
    return copy_entry(mirror, &(struct entry){ .from = from, .to = to, .name = name });
}

bool hutch__mirror_complete(const struct hutch__mirror *mirror, int from, int to, const char *name)
{
    struct entry entry = { .from = from, .to = to, .name = name, .only_adds = true };
    return copy_entry(mirror, &entry);
}
