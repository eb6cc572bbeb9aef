#include "programs/guest/machine/system_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/fd.h"

enum { FILE_MAX_BYTES = 1 << 20 };

/* Device numbers cannot tell a bind mount from its surroundings, but rename() can. It refuses two
 * mounts with EXDEV, and only after that check does it refuse to move "." with EBUSY. */
bool system_directory_is_own(const char *directory)
{
    char dot[PATH_MAX];
    snprintf(dot, sizeof(dot), "%s/.", directory);
    return rename(dot, "/.") < 0 && errno == EBUSY;
}

int system_mkdir(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0)
        return 0;
    if (errno != EACCES || geteuid() != 0)
        return -1;
    struct stat root;
    if (stat("/", &root) == 0 && !(root.st_mode & S_IWUSR))
        chmod("/", (root.st_mode & 07777) | S_IWUSR);
    return mkdir(path, mode);
}

bool system_file_read(const char *path, struct hutch__buf *out)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT;
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > FILE_MAX_BYTES)
        return false;
    size_t size = (size_t)status.st_size;
    char *room = hutch__buf_reserve(out, size);
    if (!room || read(fd, room, size) != status.st_size)
        return false;
    hutch__buf_commit(out, size);
    return true;
}

bool system_file_replace(const char *path, const struct hutch__buf *content)
{
    if (content->failed || !system_directory_is_own("/etc"))
        return false;
    struct stat old;
    bool exists = lstat(path, &old) == 0;
    char draft[] = "/etc/.hutch-XXXXXX";
    HUTCH_AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return false;
    /* The sync keeps a crash from costing the old content. A new file has none, and saves the wait.
     * The rename fails if the file itself is a mount. */
    if (hutch__write_all(fd, content->data, content->length) == 0 &&
        fchmod(fd, exists ? old.st_mode & 0777 : 0644) == 0 &&
        (!exists || (fchown(fd, old.st_uid, old.st_gid) == 0 && fsync(fd) == 0)) &&
        rename(draft, path) == 0)
        return true;
    unlink(draft);
    return false;
}
