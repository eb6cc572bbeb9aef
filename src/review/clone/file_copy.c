#include "review/clone/file_copy.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#ifdef __APPLE__
#include <sys/clonefile.h>
#else
#include <linux/fs.h>
#endif

#include "base/cleanup.h"

enum {
    CHUNK_BYTES = 256 << 10,
    /* A file of up to this size is copied sooner than it is checked for holes. */
    SMALL_FILE_BYTES = 32 << 10,
};

static bool copy_range(const struct hutch__file_copy *copy, int to, char *chunk, off_t offset,
                       off_t end)
{
    while (offset < end) {
        if (hutch_cancel_triggered(copy->cancel)) {
            errno = ECANCELED;
            return false;
        }
        ssize_t got =
            pread(copy->from, chunk, (size_t)HUTCH_MIN(end - offset, CHUNK_BYTES), offset);
        /* A file that has shrunk meanwhile gives a shorter copy. */
        if (got <= 0)
            return got == 0;
        ssize_t written = pwrite(to, chunk, (size_t)got, offset);
        if (written < 0)
            return false;
        offset += written;
    }
    return true;
}

static bool copy_bytes(const struct hutch__file_copy *copy, int to)
{
    off_t size = copy->status->st_size;
    HUTCH_AUTO_FREE char *chunk = malloc((size_t)HUTCH_MIN(size + 1, CHUNK_BYTES));
    if (!chunk)
        return false;
    if (size <= SMALL_FILE_BYTES)
        return copy_range(copy, to, chunk, 0, size);
    for (off_t offset = 0; offset < size;) {
        off_t data = lseek(copy->from, offset, SEEK_DATA);
        /* ENXIO means that the rest of the file is a hole. */
        if (data < 0 && errno == ENXIO)
            break;
        offset = data < 0 ? -1 : lseek(copy->from, data, SEEK_HOLE);
        if (offset < 0 || !copy_range(copy, to, chunk, data, HUTCH_MIN(offset, size)))
            return false;
    }
    return ftruncate(to, size) == 0;
}

int hutch__file_copy(const struct hutch__file_copy *copy)
{
#ifdef __APPLE__
    if (fclonefileat(copy->from, copy->directory, copy->name, CLONE_NOOWNERCOPY) == 0)
        return openat(copy->directory, copy->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
#endif
    int to = openat(copy->directory, copy->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return -1;
#ifndef __APPLE__
    if (ioctl(to, FICLONE, copy->from) == 0)
        return to;
#endif
    if (copy_bytes(copy, to))
        return to;
    int cause = errno;
    close(to);
    unlinkat(copy->directory, copy->name, 0);
    errno = cause;
    return -1;
}

bool hutch__file_set_time(int fd, uint64_t modified_ns)
{
    const struct timespec time = { .tv_sec = (time_t)(modified_ns / 1000000000),
                                   .tv_nsec = (long)(modified_ns % 1000000000) };
    return !modified_ns || futimens(fd, (const struct timespec[]){ time, time }) == 0;
}
