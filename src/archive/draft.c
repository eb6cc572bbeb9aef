#include "archive/draft.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"

#define CREATE_FLAGS (O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC)

static void choose_name(struct hutch__draft *draft)
{
    /* Mixing in the draft's address keeps two threads from choosing the same name in the same
     * microsecond, since each has a draft of its own. */
    snprintf(draft->name, sizeof(draft->name), ".hutch-%x-%llx", (unsigned)getpid(),
             (unsigned long long)(hutch__clock_us(CLOCK_REALTIME) ^ ((uintptr_t)draft << 20)));
    draft->is_beside = true;
}

/* /dev/shm can be written even in a container whose root is read-only. */
static int create_temporary(const char *name)
{
    const char *directories[] = { getenv("TMPDIR"), "/tmp", "/dev/shm" };
    for (size_t i = 0; i < HUTCH_COUNT(directories); i++) {
        if (!directories[i] || *directories[i] != '/')
            continue;
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/%s", directories[i], name);
        int fd = open(path, CREATE_FLAGS, 0600);
        if (fd >= 0) {
            unlink(path);
            return fd;
        }
    }
    return -1;
}

bool hutch__draft_create_file(struct hutch__draft *draft)
{
    choose_name(draft);
    draft->fd = openat(draft->directory, draft->name, CREATE_FLAGS, 0600);
    if (draft->fd >= 0)
        return true;
    draft->is_beside = false;
    int cause = errno;
    bool is_read_only = cause == EACCES || cause == EPERM || cause == EROFS;
    if (is_read_only && faccessat(draft->directory, draft->target, W_OK, 0) == 0)
        draft->fd = create_temporary(draft->name);
    errno = cause;
    return draft->fd >= 0;
}

bool hutch__draft_create_link(struct hutch__draft *draft, const char *link_target)
{
    choose_name(draft);
    return symlinkat(link_target, draft->directory, draft->name) == 0;
}

bool hutch__draft_finish(const struct hutch__draft *draft, mode_t default_mode)
{
    if (!hutch__flush(draft->fd))
        return false;
    /* These may fail, since some filesystems keep neither modes nor times. */
    fchmod(draft->fd, draft->mode == HUTCH_KEEP_MODE ? default_mode : draft->mode);
    if (draft->is_copy)
        futimens(draft->fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, draft->modified });
    return true;
}

bool hutch__draft_rename(struct hutch__draft *draft)
{
    /* A draft that is not beside its target has no name to rename. It was put elsewhere because the
     * target's directory cannot be written, so that is the error to report. */
    if (!draft->is_beside) {
        errno = EACCES;
        return false;
    }
    if (renameat(draft->directory, draft->name, draft->directory, draft->target) < 0)
        return false;
    draft->is_beside = false;
    return true;
}

void hutch__draft_unlink(const struct hutch__draft *draft)
{
    if (draft->is_beside)
        unlinkat(draft->directory, draft->name, 0);
}

void hutch__draft_clear(struct hutch__draft *draft)
{
    hutch__draft_unlink(draft);
    draft->is_beside = false;
    hutch__close(&draft->fd);
}
