#include "state/lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/file.h"

/* The holder may be pulling a large image. */
enum { WAIT_MAX_MS = 2 * 3600 * 1000 };

bool hutch__lock_try(int fd, const char *path, int operation)
{
    struct stat held;
    struct stat named;
    if (flock(fd, operation | LOCK_NB) < 0 || fstat(fd, &held) < 0 || stat(path, &named) < 0)
        return false;
    errno = ENOENT;
    return held.st_ino == named.st_ino && held.st_dev == named.st_dev;
}

int hutch__lock_take(struct hutch__lock *lock, const char *home, const char *name,
                     const hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_TRY(hutch__directory_make_all(hutch__path("%s/locks", home).text, err));
    lock->path = hutch__path("%s/locks/%s", home, name);
    uint64_t deadline = hutch__now_ms() + WAIT_MAX_MS;
    /* Polled, because a blocking flock() cannot be cancelled. */
    for (int pause_ms = 1; hutch__now_ms() < deadline; pause_ms = HUTCH_MIN(pause_ms + 1, 20)) {
        HUTCH_AUTO_CLOSE int fd = open(lock->path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (fd >= 0 && hutch__lock_try(fd, lock->path.text, LOCK_EX)) {
            lock->fd = hutch__take_fd(&fd);
            return 0;
        }
        if (fd < 0 || (errno != EWOULDBLOCK && errno != ENOENT))
            return hutch__fail_errno(err, "cannot lock '%s'", lock->path.text);
        HUTCH_TRY(hutch__cancel_sleep(cancel, pause_ms, err));
    }
    return hutch__fail(err, HUTCH_EDEADLINE,
                       "another process has held '%s' for two hours; resume or end it",
                       lock->path.text);
}

void hutch__lock_release(struct hutch__lock *lock)
{
    if (lock->fd < 0)
        return;
    unlink(lock->path.text);
    hutch__close(&lock->fd);
}
