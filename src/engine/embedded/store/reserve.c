#include "engine/embedded/store/reserve.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "engine/embedded/store/layout.h"

enum {
    FILE_COUNT = 64,
    FILE_BYTES = 32 << 10,
    /* The reserve is made only if the disk has room for this many such files. */
    ROOM_TO_RESERVE_FILES = 4 * FILE_COUNT,
    /* The disk counts as full if it has no room for this many. */
    MIN_ROOM_FILES = FILE_COUNT / 2,
};

static struct hutch__path file_path(const struct hutch__call *call, int index)
{
    return hutch__path("%s/embedded/reserve/%d", call->home.text, index);
}

/* Whether `file_count` files of FILE_BYTES would fit. This really allocates the blocks for a
 * moment, because statvfs() knows nothing of quotas, and counts blocks that the file system keeps
 * for itself. */
static bool has_room_for(const struct hutch__call *call, unsigned file_count)
{
    struct statvfs disk;
    bool has_inode_limit = statvfs(call->home.text, &disk) == 0 && disk.f_files > 0;
    if (has_inode_limit && disk.f_favail < file_count)
        return false;
    HUTCH_AUTO_CLOSE int fd = open(call->home.text, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0 && fallocate(fd, 0, 0, (off_t)file_count * FILE_BYTES) == 0)
        return true;
    /* Any other error, such as a file system without O_TMPFILE, does not mean a full disk. */
    return errno != ENOSPC && errno != EDQUOT;
}

void hutch__reserve_ensure(const struct hutch__call *call)
{
    /* The last file is made last and deleted first, so it exists only in a complete reserve. */
    bool is_complete = access(file_path(call, FILE_COUNT - 1).text, F_OK) == 0;
    if (is_complete || !has_room_for(call, ROOM_TO_RESERVE_FILES))
        return;
    if (hutch__layout_make_directory(call, "reserve", NULL) < 0)
        return;
    for (int i = 0; i < FILE_COUNT; i++) {
        HUTCH_AUTO_CLOSE int fd =
            open(file_path(call, i).text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0 || posix_fallocate(fd, 0, FILE_BYTES) != 0)
            return;
    }
}

void hutch__reserve_release_if_full(const struct hutch__call *call)
{
    if (has_room_for(call, MIN_ROOM_FILES))
        return;
    for (int i = FILE_COUNT - 1; i >= 0; i--)
        unlink(file_path(call, i).text);
}
