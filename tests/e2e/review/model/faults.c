#include "e2e/review/model/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

static struct {
    enum fault fault;
    _Atomic unsigned steps_left; /* a scan may store files from several threads */
    hutch_cancel *cancel;
    bool cannot_swap;
    _Atomic bool has_fired;
} plan;

void fault_arm(enum fault fault, unsigned step, hutch_cancel *cancel, bool can_swap)
{
    plan.fault = fault;
    plan.steps_left = step;
    plan.cancel = cancel;
    plan.cannot_swap = !can_swap;
    plan.has_fired = false;
}

bool fault_disarm(void)
{
    plan.fault = NO_FAULT;
    plan.cannot_swap = false;
    return plan.has_fired;
}

enum need { FREES_ROOM, MAY_NEED_ROOM, NEEDS_ROOM };

/* Whether the call has to fail. */
static bool step(enum need need)
{
    if (plan.fault == NO_FAULT)
        return false;
    bool fires = !plan.has_fired && plan.steps_left-- == 0;
    if (fires)
        plan.has_fired = true;
    if (fires && plan.fault == KILL)
        raise(SIGKILL);
    if (fires && plan.fault == CANCEL)
        hutch_cancel_trigger(plan.cancel);
    if (plan.fault != FULL_DISK || !plan.has_fired || need == FREES_ROOM ||
        (need == MAY_NEED_ROOM && !fires))
        return false;
    errno = ENOSPC;
    return true;
}

static bool write_step(int fd, off_t at, size_t length)
{
    struct stat status;
    if (plan.fault == NO_FAULT || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    if (at < 0)
        at = lseek(fd, 0, SEEK_CUR);
    return step(at + (off_t)length > status.st_size ? NEEDS_ROOM : MAY_NEED_ROOM);
}

static bool swap_step(void)
{
    errno = EINVAL;
    return plan.cannot_swap || step(MAY_NEED_ROOM);
}

#define WRAP(type, name, parameters, arguments, fails)                                             \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return (fails) ? -1 : __real_##name arguments;                                             \
    }

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
WRAP(int, open, (const char *path, int flags, mode_t mode), (path, flags, mode),
     (flags & O_CREAT) && !strstr(path, "/locks/") && step(NEEDS_ROOM))
WRAP(int, openat, (int at, const char *name, int flags, mode_t mode), (at, name, flags, mode),
     (flags & O_CREAT) && step(NEEDS_ROOM))
WRAP(int, mkostemp, (char *pattern, int flags), (pattern, flags), step(NEEDS_ROOM))
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode),
     access(path, F_OK) < 0 && step(NEEDS_ROOM))
WRAP(int, fchmodat, (int at, const char *name, mode_t mode, int flags), (at, name, mode, flags),
     step(MAY_NEED_ROOM))
WRAP(int, mkdirat, (int at, const char *name, mode_t mode), (at, name, mode), step(NEEDS_ROOM))
WRAP(int, symlinkat, (const char *target, int at, const char *name), (target, at, name),
     step(NEEDS_ROOM))
WRAP(ssize_t, write, (int fd, const void *bytes, size_t length), (fd, bytes, length),
     write_step(fd, -1, length))
WRAP(ssize_t, pwrite, (int fd, const void *bytes, size_t length, off_t at), (fd, bytes, length, at),
     write_step(fd, at, length))
WRAP(int, ftruncate, (int fd, off_t length), (fd, length), step(MAY_NEED_ROOM))
WRAP(int, fchmod, (int fd, mode_t mode), (fd, mode), step(MAY_NEED_ROOM))
WRAP(int, rename, (const char *from, const char *to), (from, to), step(MAY_NEED_ROOM))
WRAP(int, renameat, (int at, const char *from, int to_at, const char *to), (at, from, to_at, to),
     step(MAY_NEED_ROOM))
WRAP(int, renameat2, (int at, const char *from, int to_at, const char *to, unsigned flags),
     (at, from, to_at, to, flags), swap_step())
WRAP(int, unlink, (const char *path), (path), step(FREES_ROOM))
WRAP(int, unlinkat, (int at, const char *name, int flags), (at, name, flags), step(FREES_ROOM))
WRAP(int, fsync, (int fd), (fd), step(MAY_NEED_ROOM))
WRAP(int, syncfs, (int fd), (fd), step(MAY_NEED_ROOM))
/* NOLINTEND(bugprone-reserved-identifier) */
