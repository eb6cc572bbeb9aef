#include "archive/locks.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"

enum {
    RETRY_NS = 500000,
    /* By default, Linux takes a lease away 45 seconds after another process has tried to open the
     * file, so an open that waits a little longer than that will succeed. */
    LEASE_TIMEOUT_MS = 50000,
};

/* hutch__write_lock_take() locks only this byte. It lies beyond any content, so that the lock does
 * not collide with another program's lock on a part of the file. */
#define LOCKED_BYTE (INT64_MAX - 1)

#ifdef __linux__
#include <sys/fsuid.h>
#include <sys/vfs.h>

/* NFS and SMB refuse a lease as "busy" whenever their server has not delegated the file to this
 * machine. A refusal there does not show that the file is open, so no lease is tried. */
static bool is_on_network(int fd)
{
    static const uint32_t types[] = { 0x6969 /* NFS */, 0xff534d42 /* CIFS */,
                                      0xfe534d42 /* SMB2 */ };
    struct statfs filesystem;
    if (fstatfs(fd, &filesystem) < 0)
        return false;
    for (size_t i = 0; i < HUTCH_COUNT(types); i++)
        if ((uint32_t)filesystem.f_type == types[i])
            return true;
    return false;
}

/* Only a file's owner, or a process with CAP_LEASE, may take a lease. A container's root lacks that
 * capability, so it takes the owner's uid for the call. */
static int lease_as_owner(int fd, int type)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    uid_t previous = (uid_t)setfsuid(status.st_uid);
    int r = fcntl(fd, F_SETLEASE, type);
    int cause = errno;
    setfsuid(previous);
    errno = cause;
    return r;
}

enum hutch__lock_result hutch__lease_take(int fd, int type)
{
    /* The kernel signals a lease's holder when another process waits for the file. The default
     * signal, SIGIO, would kill the holder, whereas SIGURG is ignored. */
    if (is_on_network(fd) || fcntl(fd, F_SETSIG, SIGURG) < 0)
        return HUTCH_LOCK_UNAVAILABLE;
    int r = fcntl(fd, F_SETLEASE, type);
    if (r < 0 && errno == EACCES && geteuid() == 0)
        r = lease_as_owner(fd, type);
    if (r == 0)
        return HUTCH_LOCK_TAKEN;
    return errno == EAGAIN ? HUTCH_LOCK_BUSY : HUTCH_LOCK_UNAVAILABLE;
}
#else
enum hutch__lock_result hutch__lease_take(int fd, int type)
{
    (void)fd;
    (void)type;
    return HUTCH_LOCK_UNAVAILABLE;
}
#endif

enum hutch__lock_result hutch__write_lock_take(int fd)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = LOCKED_BYTE, .l_len = 1
    };
    if (fcntl(fd, F_SETLK, &lock) == 0)
        return HUTCH_LOCK_TAKEN;
    if ((errno != EAGAIN && errno != EACCES) || fcntl(fd, F_GETLK, &lock) < 0)
        return HUTCH_LOCK_UNAVAILABLE;
    bool is_held_by_other_program = lock.l_type != F_UNLCK && lock.l_start != LOCKED_BYTE;
    return is_held_by_other_program ? HUTCH_LOCK_UNAVAILABLE : HUTCH_LOCK_BUSY;
}

int hutch__open_after_lease(int directory, const char *name, int flags)
{
    uint64_t deadline = hutch__now_ms() + LEASE_TIMEOUT_MS;
    for (;;) {
        int fd = openat(directory, name, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != EWOULDBLOCK || hutch__now_ms() >= deadline)
            return fd;
        hutch__sleep_before_retry();
    }
}

void hutch__sleep_before_retry(void)
{
    nanosleep(&(struct timespec){ .tv_nsec = RETRY_NS }, NULL);
}
