#include "review/git/ignore/read.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "archive/locks.h"
#include "base/text.h"

int hutch__read_open_file(int fd, size_t max_bytes, struct hutch__buf *out)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return errno;
    if ((uint64_t)status.st_size > max_bytes)
        return EFBIG;
    for (size_t left = (size_t)status.st_size; left > 0;) {
        char *room = hutch__buf_reserve(out, left);
        if (!room)
            return ENOMEM;
        ssize_t count = read(fd, room, left);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return count < 0 ? errno : 0;
        hutch__buf_commit(out, (size_t)count);
        left -= (size_t)count;
    }
    return 0;
}

int hutch__read_regular_file(int directory, const char *path, int flags, size_t max_bytes,
                             struct hutch__buf *out)
{
    /* Opening a device can have side effects, so the type is checked first. */
    struct stat status;
    if (fstatat(directory, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) < 0)
        return errno == ENOTDIR ? ENOENT : errno;
    if (!S_ISREG(status.st_mode))
        return ENOENT;
    HUTCH_AUTO_CLOSE int fd =
        hutch__open_after_lease(directory, path, O_RDONLY | O_CLOEXEC | flags);
    return fd < 0 ? errno : hutch__read_open_file(fd, max_bytes, out);
}

int hutch__read_first_line(int directory, const char *path, int flags, const char *prefix,
                           struct hutch__buf *out)
{
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    int failure = hutch__read_regular_file(directory, path, flags, PATH_MAX, &content);
    if (failure)
        return failure;
    if (!hutch__text_starts_with(hutch__buf_text(&content), prefix))
        return EINVAL;
    const char *line = hutch__buf_text(&content) + strlen(prefix);
    hutch__buf_append(out, line, strcspn(line, "\r\n"));
    return out->failed ? ENOMEM : 0;
}
