#include "engine/embedded/store/reserve.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/file.h"

enum { FILES = 64, FILE_BYTES = 32 << 10 };

static struct hutch__path file_path(const struct hutch__call *call, int index)
{
    return hutch__path("%s/embedded/reserve/%d", call->home.text, index);
}

/* The blocks are really asked for, since statvfs() knows no quota, and counts blocks that the file
 * system keeps for itself. */
static bool has_room_for(const struct hutch__call *call, unsigned files)
{
    struct statvfs disk;
    if (statvfs(call->home.text, &disk) == 0 && disk.f_files && disk.f_favail < files)
        return false;
    HUTCH_AUTO_CLOSE int fd = open(call->home.text, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0 && fallocate(fd, 0, 0, (off_t)files * FILE_BYTES) == 0)
        return true;
    return errno != ENOSPC && errno != EDQUOT;
}

void hutch__reserve_keep(const struct hutch__call *call)
{
    if (access(file_path(call, FILES - 1).text, F_OK) == 0 || !has_room_for(call, 4 * FILES) ||
        hutch__directory_make_all(hutch__path("%s/embedded/reserve", call->home.text).text, NULL) <
            0)
        return;
    for (int i = 0; i < FILES; i++) {
        HUTCH_AUTO_CLOSE int fd =
            open(file_path(call, i).text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0 || posix_fallocate(fd, 0, FILE_BYTES) != 0)
            return;
    }
}

void hutch__reserve_release_if_full(const struct hutch__call *call)
{
    if (has_room_for(call, FILES / 2))
        return;
    for (int i = FILES; i--;)
        unlink(file_path(call, i).text);
}
