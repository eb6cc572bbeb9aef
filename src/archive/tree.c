#include "archive/tree.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "archive/locks.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

void hutch__walk_enter(struct hutch__walk *walk, const char *name)
{
    hutch__buf_append(&walk->path, "/", 1);
    hutch__buf_append(&walk->path, name, strlen(name));
}

void hutch__walk_leave(struct hutch__walk *walk)
{
    const char *slash = strrchr(hutch__buf_text(&walk->path), '/');
    if (!slash)
        return;
    walk->path.length = (size_t)(slash - walk->path.data);
    /* Committing no bytes writes the NUL at the new end. */
    hutch__buf_commit(&walk->path, 0);
}

void hutch__walk_advance(struct hutch__walk *walk, size_t bytes)
{
    walk->bytes += bytes;
    if (walk->on_progress)
        walk->on_progress(walk->context, hutch__buf_text(&walk->path), walk->bytes);
}

bool hutch__walk_fail(struct hutch__walk *walk, const char *action)
{
    return hutch__archive_fail_errno(&walk->error, action, hutch__buf_text(&walk->path));
}

bool hutch__walk_refuse(struct hutch__walk *walk, enum hutch__failure failure, const char *why)
{
    return hutch__archive_fail(&walk->error, failure, "'%.600s' %s", hutch__buf_text(&walk->path),
                               why);
}

bool hutch__walk_refuse_special_file(struct hutch__walk *walk, const char *why)
{
    hutch__walk_refuse(walk, HUTCH_FAILURE_INVALID, why);
    walk->error.reason = HUTCH_REASON_NOT_A_REGULAR_FILE;
    return false;
}

bool hutch__walk_check_depth(struct hutch__walk *walk, size_t depth)
{
    if (depth < HUTCH_TREE_DEPTH_MAX)
        return true;
    return hutch__walk_refuse(walk, HUTCH_FAILURE_LIMIT,
                              "is more than 200 directories deep; take the tree in parts");
}

static enum hutch__entry_kind kind_of(mode_t mode)
{
    if (S_ISREG(mode))
        return HUTCH_ENTRY_FILE;
    if (S_ISDIR(mode))
        return HUTCH_ENTRY_DIRECTORY;
    return S_ISLNK(mode) ? HUTCH_ENTRY_LINK : HUTCH_ENTRY_OTHER;
}

bool hutch__tree_describe(struct hutch__buf *out, int directory, const char *name,
                          const struct stat *status)
{
    char target[PATH_MAX];
    ssize_t length =
        S_ISLNK(status->st_mode) ? readlinkat(directory, name, target, sizeof(target) - 1) : 0;
    if (length < 0)
        return false;
    target[length] = '\0';
    hutch__entry_write(out,
                       &(struct hutch__entry){ .kind = (uint8_t)kind_of(status->st_mode),
                                               .mode = status->st_mode & 07777,
                                               .uid = status->st_uid,
                                               .gid = status->st_gid,
                                               .size = (uint64_t)status->st_size,
                                               .modified_s = status->st_mtim.tv_sec,
                                               .modified_ns = (uint32_t)status->st_mtim.tv_nsec,
                                               .name = name,
                                               .target = target });
    if (out->failed)
        errno = ENOMEM;
    return !out->failed;
}

static bool check_regular(struct hutch__walk *walk, const struct stat *status)
{
    if (S_ISREG(status->st_mode))
        return true;
    if (S_ISDIR(status->st_mode)) {
        errno = EISDIR;
        return hutch__walk_fail(walk, "read");
    }
    return hutch__walk_refuse_special_file(
        walk,
        "is a FIFO, socket or device, which may never end; pipe it through a command instead");
}

int hutch__tree_open_file(struct hutch__walk *walk, int directory, const char *name, int flags)
{
    struct stat status;
    if (fstatat(directory, name, &status, 0) < 0) {
        hutch__walk_fail(walk, "read");
        return -1;
    }
    if (!check_regular(walk, &status))
        return -1;
    HUTCH_AUTO_CLOSE int fd = hutch__open_after_lease(directory, name, O_RDONLY | flags);
    if (fd < 0 || fstat(fd, &status) < 0) {
        hutch__walk_fail(walk, "read");
        return -1;
    }
    /* The file may have been replaced since the first check. */
    return check_regular(walk, &status) ? hutch__take_fd(&fd) : -1;
}

bool hutch__flush(int fd)
{
    int duplicate = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return duplicate >= 0 && close(duplicate) == 0;
}

bool hutch__tree_make_directories(const char *path)
{
    HUTCH_AUTO_FREE char *partial = strdup(path);
    if (!partial)
        return false;
    for (size_t end = 0; path[end];) {
        end += strspn(path + end, "/");
        end += strcspn(path + end, "/");
        partial[end] = '\0';
        struct stat status;
        if (stat(partial, &status) < 0 && mkdir(partial, 0777) < 0 && errno != EEXIST)
            return false;
        partial[end] = path[end];
    }
    return true;
}
