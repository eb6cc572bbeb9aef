#include "programs/guest/machine/system_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/proc.h"

enum { FILE_MAX_BYTES = 1 << 20 };

/* Returns -1 if the path does not exist. Device numbers would not do here, since they cannot tell a
 * bind mount from its surroundings. */
static long mount_id_of(const char *path)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    char name[32];
    char info[256];
    snprintf(name, sizeof(name), "fdinfo/%d", fd);
    proc_read_file(getpid(), name, info, sizeof(info));
    const char *field = strstr(info, "mnt_id:");
    return field ? strtol(field + strlen("mnt_id:"), NULL, 10) : -1;
}

bool system_path_is_own(const char *path)
{
    long id = mount_id_of(path);
    return id >= 0 && id == mount_id_of("/");
}

int system_mkdir(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0)
        return 0;
    if (errno != EACCES || !guest_is_privileged())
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
    if (content->failed || !system_path_is_own("/etc"))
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
