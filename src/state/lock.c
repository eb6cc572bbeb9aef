#include "state/lock.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"

enum {
    /* The wait is long, because the holder may be pulling a large image. */
    WAIT_MAX_MS = 2 * 3600 * 1000,
    SILENT_WAIT_MS = 1000,
    /* The hash of a lock's name selects a slot of this many bytes in HUTCH_HOME/format. The holder
     * locks as many bytes of the slot as its pid, so a slot must be larger than any pid; see
     * range_of(). */
    SLOT_BYTES = 1 << 23,
    SLOT_HASH_DIGITS = 9,
    PROCESS_FILE_MAX = 4 << 20,
    PID_DIGITS_MAX = 20,
    NAME_SHOWN_MAX = 64,
    VERB_SHOWN_MAX = 16,
};

bool hutch__lock_try(int fd, const char *path, int operation)
{
    struct stat held;
    struct stat named;
    if (flock(fd, operation | LOCK_NB) < 0 || fstat(fd, &held) < 0 || stat(path, &named) < 0)
        return false;
    /* If the comparison below fails, the locked file was removed, and the caller must see
     * ENOENT. */
    errno = ENOENT;
    return held.st_ino == named.st_ino && held.st_dev == named.st_dev;
}

/* Returns the bytes that this process locks to hold `name`. They start at the name's slot, so the
 * ranges of any two processes overlap. Their number is the pid, because F_OFD_GETLK reports an OFD
 * lock's length but not its holder's pid. */
static struct flock range_of(const char *name)
{
    struct hutch__hex digits = hutch__sha256(name, strlen(name));
    digits.text[SLOT_HASH_DIGITS] = '\0';
    return (struct flock){ .l_type = F_WRLCK,
                           .l_whence = SEEK_SET,
                           .l_start = strtoll(digits.text, NULL, 16) * SLOT_BYTES,
                           .l_len = getpid() };
}

static int open_format_file(const char *home)
{
    return open(hutch__path("%s/format", home).text, O_RDWR | O_CLOEXEC);
}

/* The pid of the lock's holder, or 0 if it is not known. */
static long holder_of(const char *home, const char *name)
{
    struct flock range = range_of(name);
    HUTCH_AUTO_CLOSE int fd = open_format_file(home);
    if (fd < 0 || fcntl(fd, F_OFD_GETLK, &range) < 0 || range.l_type == F_UNLCK)
        return 0;
    return (long)range.l_len;
}

/* The result is empty on a system that has no /proc. */
static const char *read_process_file(long pid, const char *file, struct hutch__buf *out)
{
    hutch__file_read(hutch__path("/proc/%ld/%s", pid, file).text, PROCESS_FILE_MAX, out, NULL);
    return hutch__buf_text(out);
}

struct description {
    char text[sizeof("process  ( , suspended)") + PID_DIGITS_MAX + NAME_SHOWN_MAX + VERB_SHOWN_MAX];
};

/* Names only the program and its first argument, the verb, since later ones may hold secrets. */
static struct description describe_process(long pid)
{
    struct description description = { "another process" };
    if (!pid)
        return description;
    HUTCH_AUTO_BUF struct hutch__buf arguments = { 0 };
    const char *program = read_process_file(pid, "cmdline", &arguments);
    const char *slash = strrchr(program, '/');
    const char *name = slash ? slash + 1 : program;
    if (!hutch__text_consists_of(name, HUTCH_ALPHANUMERIC "_.+-", 1, NAME_SHOWN_MAX)) {
        snprintf(description.text, sizeof(description.text), "process %ld", pid);
        return description;
    }
    const char *verb = strlen(program) < arguments.length ? program + strlen(program) + 1 : "";
    if (!hutch__text_consists_of(verb, HUTCH_LOWER_CASE, 1, VERB_SHOWN_MAX))
        verb = "";
    HUTCH_AUTO_BUF struct hutch__buf status = { 0 };
    bool is_suspended = strstr(read_process_file(pid, "status", &status), "\nState:\tT");
    snprintf(description.text, sizeof(description.text), "process %ld (%s%s%s%s)", pid, name,
             *verb ? " " : "", verb, is_suspended ? ", suspended" : "");
    return description;
}

static int open_lock_file(const char *home, const char *path)
{
    if (mkdir(hutch__path("%s/locks", home).text, 0700) < 0 && errno != EEXIST)
        return -1;
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

int hutch__lock_take_if_free(struct hutch__lock *lock, const char *home, const char *name,
                             hutch_error **err)
{
    lock->path = hutch__path("%s/locks/%s", home, name);
    struct flock range = range_of(name);
    HUTCH_AUTO_CLOSE int range_fd = open_format_file(home);
    if (range_fd < 0)
        return hutch__fail_errno(err, "cannot open '%s/format' to take a lock", home);
    bool has_range = fcntl(range_fd, F_OFD_SETLK, &range) == 0;
    if (!has_range && (errno == EAGAIN || errno == EACCES))
        return 0;

    /* If the file system does not support byte-range locks, the flock alone is the lock. */
    HUTCH_AUTO_CLOSE int fd = open_lock_file(home, lock->path.text);
    /* If the disk is too full for the lock file, the byte range alone is the lock. */
    if (fd < 0 && !(has_range && (errno == ENOSPC || errno == EDQUOT)))
        return hutch__fail_errno(err, "cannot lock '%s'", lock->path.text);
    if (fd >= 0 && !hutch__lock_try(fd, lock->path.text, LOCK_EX)) {
        if (errno == EWOULDBLOCK || errno == ENOENT)
            return 0;
        return hutch__fail_errno(err, "cannot lock '%s'", lock->path.text);
    }
    lock->is_held = true;
    lock->fd = hutch__take_fd(&fd);
    lock->range_fd = hutch__take_fd(&range_fd);
    return 0;
}

int hutch__lock_retry(const struct hutch__lock_attempt *attempt,
                      const struct hutch__lock_wait *wait, hutch_error **err)
{
    uint64_t began = hutch__now_ms();
    bool has_reported = false;
    /* It polls, because a call that blocks on a lock cannot be cancelled. */
    for (int pause_ms = 1;; pause_ms = HUTCH_MIN(pause_ms + 1, 20)) {
        bool is_held = false;
        HUTCH_TRY(attempt->take_if_free(attempt->context, &is_held, err));
        if (is_held)
            return 0;
        uint64_t waited_ms = hutch__now_ms() - began;
        if (waited_ms >= WAIT_MAX_MS) {
            HUTCH_AUTO_FREE char *holder = attempt->describe_holder(attempt->context);
            return hutch__fail(err, HUTCH_EDEADLINE,
                               "gave up after two hours of waiting for %s; resume or end it",
                               holder ? holder : "another process");
        }
        if (waited_ms >= SILENT_WAIT_MS && wait->on_waiting && !has_reported) {
            has_reported = true;
            HUTCH_AUTO_FREE char *holder = attempt->describe_holder(attempt->context);
            HUTCH_AUTO_FREE char *message =
                holder ? hutch__text_format(HUTCH_PHRASE_WAITING "%s", holder) : NULL;
            if (message)
                wait->on_waiting(wait->user_data, message);
        }
        HUTCH_TRY(hutch__cancel_sleep(wait->cancel, pause_ms, err));
    }
}

struct named_lock {
    struct hutch__lock *lock;
    const char *home;
    const char *name;
};

static int take_named_lock(void *context, bool *is_held, hutch_error **err)
{
    const struct named_lock *named = context;
    HUTCH_TRY(hutch__lock_take_if_free(named->lock, named->home, named->name, err));
    *is_held = named->lock->is_held;
    return 0;
}

static char *describe_named_lock_holder(void *context)
{
    const struct named_lock *named = context;
    return hutch__text_format("%s, which holds the lock on '%s'",
                              describe_process(holder_of(named->home, named->name)).text,
                              named->name);
}

int hutch__lock_await(struct hutch__lock *lock, const char *home, const char *name,
                      const struct hutch__lock_wait *wait, hutch_error **err)
{
    struct named_lock named = { .lock = lock, .home = home, .name = name };
    struct hutch__lock_attempt attempt = { .take_if_free = take_named_lock,
                                           .describe_holder = describe_named_lock_holder,
                                           .context = &named };
    return hutch__lock_retry(&attempt, wait, err);
}

int hutch__lock_take(struct hutch__lock *lock, const char *home, const char *name,
                     const hutch_cancel *cancel, hutch_error **err)
{
    return hutch__lock_await(lock, home, name, &(struct hutch__lock_wait){ .cancel = cancel }, err);
}

void hutch__lock_release(struct hutch__lock *lock)
{
    if (!lock->is_held)
        return;
    if (lock->fd >= 0)
        unlink(lock->path.text);
    hutch__close(&lock->fd);
    hutch__close(&lock->range_fd);
    lock->is_held = false;
}
