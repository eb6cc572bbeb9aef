#include "programs/guest/files/conditional_write.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "archive/locks.h"
#include "archive/replace.h"
#include "archive/rewrite.h"
#include "base/clock.h"
#include "programs/guest/files/writers.h"

enum {
    NO_REPLACE = 1, /* This is RENAME_NOREPLACE, which musl does not declare. */
    /* No lease is granted while another process has the file open. Most have it open only briefly,
     * so a write retries for this long before it goes on without a lease. */
    LEASE_WAIT_MS = 10,
    /* A file that nobody has written for this long is taken to have no appender. */
    QUIET_MS = 700,
    CLOCK_TICK_MAX_MS = 20,
};

enum outcome { WRITTEN, FAILED, TRY_AGAIN };

struct attempt {
    struct hutch__draft *draft;
    const struct write_condition *condition;
    bool needs_lease;
    const char *retry_cause; /* This says why the last attempt has to be repeated. */
};

bool rename_without_replacing(int directory, const char *from, const char *to)
{
    if (syscall(SYS_renameat2, directory, from, directory, to, NO_REPLACE) == 0)
        return true;
    int cause = errno;
    if (cause != EINVAL && cause != ENOSYS)
        return false;
    /* NFS and some FUSE filesystems lack the flag, but a new link never replaces anything. */
    if (linkat(directory, from, directory, to, 0) == 0)
        return unlinkat(directory, from, 0) == 0;
    /* EPERM means that hard links are not possible either, so the rename's error is reported. */
    if (errno == EPERM)
        errno = cause;
    return false;
}

static bool create_file(struct hutch__draft *draft)
{
    if (!hutch__draft_finish(draft, 0644) ||
        !rename_without_replacing(draft->directory, draft->name, draft->target))
        return false;
    /* The draft's temporary name is gone, so there is nothing left to remove. */
    draft->is_beside = false;
    return true;
}

static enum outcome fail_attempt(const struct attempt *attempt)
{
    hutch__walk_fail(attempt->draft->walk, "write");
    return FAILED;
}

static enum outcome try_again(struct attempt *attempt, const char *retry_cause)
{
    attempt->retry_cause = retry_cause;
    return TRY_AGAIN;
}

static int64_t modified_ms(const struct stat *status)
{
    return (int64_t)status->st_mtim.tv_sec * 1000 + status->st_mtim.tv_nsec / 1000000;
}

static bool begins_with(int fd, const struct write_condition *condition)
{
    static char chunk[HUTCH_TREE_CHUNK];
    uint64_t checksum = HUTCH_CHECKSUM_START;
    for (uint64_t left = condition->length; left;) {
        ssize_t got = read(fd, chunk, HUTCH_MIN(left, sizeof(chunk)));
        if (got <= 0)
            return false;
        checksum = hutch__checksum(checksum, chunk, (size_t)got);
        left -= (size_t)got;
    }
    return checksum == condition->checksum;
}

static bool condition_is_met(const struct write_condition *condition, int fd,
                             const struct stat *status)
{
    if (condition->kind == WRITE_IF_UNMODIFIED)
        return modified_ms(status) == condition->modified_ms;
    return begins_with(fd, condition);
}

static bool is_still_target(const struct hutch__draft *draft, const struct stat *opened)
{
    struct stat named;
    return fstatat(draft->directory, draft->target, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           named.st_dev == opened->st_dev && named.st_ino == opened->st_ino &&
           S_ISREG(named.st_mode);
}

static bool has_no_recent_write(const struct stat *status)
{
    int64_t now_ms = (int64_t)(hutch__clock_us(CLOCK_REALTIME) / 1000);
    return llabs(now_ms - modified_ms(status)) >= QUIET_MS;
}

/* If two writes expect the same modification time, the second must fail, so the first has to change
 * that time. File times come from a coarse clock, so this waits until that clock has passed
 * `expected_ms`. It does not wait for a time that is more than one tick ahead. */
static void wait_for_later_time(int64_t expected_ms)
{
    for (;;) {
        int64_t now_ms = (int64_t)(hutch__clock_us(CLOCK_REALTIME_COARSE) / 1000);
        if (expected_ms < now_ms || expected_ms > now_ms + CLOCK_TICK_MAX_MS)
            return;
        hutch__sleep_before_retry();
    }
}

/* A cancel arrives as SIGTERM. Once the file starts to change, the worker has to finish and report
 * the write, so it blocks that signal. */
static void block_cancellation(void)
{
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
}

/* Replaces the first `head_length` bytes of the file with the draft, and keeps the rest. */
static enum outcome commit_in_place(struct attempt *attempt, int fd, off_t head_length,
                                    enum hutch__shrink shrink)
{
    block_cancellation();
    return hutch__rewrite(attempt->draft, fd, head_length, shrink) ? WRITTEN : FAILED;
}

static bool is_script(const char *name, int fd, const struct stat *status)
{
    const char *suffix = strrchr(name, '.');
    char start[2];
    if (status->st_mode & 0111 ||
        (suffix && (strcmp(suffix, ".sh") == 0 || strcmp(suffix, ".bash") == 0)))
        return true;
    return pread(fd, start, sizeof(start), 0) == sizeof(start) && memcmp(start, "#!", 2) == 0;
}

/* Replaces a script by a rename instead of writing it in place. A shell reads its script as it
 * runs, so after a write in place it would continue in the middle of some other line. After a
 * rename, it goes on reading the old file. */
static enum outcome commit_script(struct attempt *attempt, int fd, const struct stat *status,
                                  off_t head_length)
{
    struct hutch__draft *draft = attempt->draft;
    if (status->st_size != head_length) {
        hutch__walk_refuse(draft->walk, HUTCH_FAILURE_CONFLICT,
                           "has grown since it was read, and was not written; read it again");
        return FAILED;
    }
    if (!hutch__replace_inherit(draft, fd, status))
        return try_again(attempt, "is open in a process that may be running it, and cannot be "
                                  "replaced; end that process, or let it finish");
    block_cancellation();
    if (!hutch__draft_finish(draft, status->st_mode & 0777) || !hutch__draft_rename(draft))
        return fail_attempt(attempt);
    return WRITTEN;
}

/* Without a lease, another process may append at any moment. That is safe unless the file has to
 * shrink, because truncating it could cut off what was just appended; see archive/rewrite.h. */
static enum outcome commit_without_lease(struct attempt *attempt, int fd, const struct stat *status,
                                         off_t head_length, enum writers writers)
{
    if (writers == WRITERS_OTHER)
        return try_again(attempt, "is open for writing in another process, which could undo the "
                                  "change; end that process, or let it finish");
    off_t new_length = lseek(attempt->draft->fd, 0, SEEK_END);
    if (new_length >= head_length)
        return commit_in_place(attempt, fd, head_length, HUTCH_SHRINK_BY_TRUNCATING);
    if (new_length > 0 && hutch__rewrite_can_collapse(fd))
        return commit_in_place(attempt, fd, head_length, HUTCH_SHRINK_BY_COLLAPSING);
    if (writers == WRITERS_NONE && has_no_recent_write(status))
        return commit_in_place(attempt, fd, head_length, HUTCH_SHRINK_BY_TRUNCATING);
    return try_again(attempt, "is being appended to by another process, whose output could be lost "
                              "if the file were shortened; end that process, or let it finish");
}

static enum outcome write_existing(struct attempt *attempt, int fd, enum writers writers)
{
    const struct write_condition *condition = attempt->condition;
    enum hutch__lock_result lock = hutch__write_lock_take(fd);
    if (lock == HUTCH_LOCK_BUSY)
        return try_again(attempt, "is being written by another call; try again");
    bool has_lease = hutch__lease_take(fd, F_WRLCK) == HUTCH_LOCK_TAKEN;
    if (!has_lease && (attempt->needs_lease || lock == HUTCH_LOCK_UNAVAILABLE))
        return try_again(attempt, "cannot be locked; end the process that has locked it, or "
                                  "change it with a command");
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_attempt(attempt);
    if (!condition_is_met(condition, fd, &status)) {
        hutch__walk_refuse(attempt->draft->walk, HUTCH_FAILURE_CONFLICT,
                           "has changed since it was read, and was not written; read it again");
        return FAILED;
    }
    if (!is_still_target(attempt->draft, &status))
        return try_again(attempt, "keeps being replaced by another process; try again later");
    off_t head_length =
        condition->kind == WRITE_IF_BEGINS_WITH ? (off_t)condition->length : status.st_size;
    if (has_lease)
        return commit_in_place(attempt, fd, head_length, HUTCH_SHRINK_BY_TRUNCATING);
    if (writers == WRITERS_NONE && is_script(attempt->draft->target, fd, &status) &&
        only_readers_are_visible(&status))
        return commit_script(attempt, fd, &status, head_length);
    return commit_without_lease(attempt, fd, &status, head_length, writers);
}

/* The file is closed between attempts, because two waiting writes would otherwise deny each other
 * the lease. */
static enum outcome try_once(struct attempt *attempt)
{
    struct hutch__draft *draft = attempt->draft;
    enum writers writers =
        attempt->needs_lease ? WRITERS_OTHER : writers_find(draft->directory, draft->target);
    HUTCH_AUTO_CLOSE int fd =
        hutch__open_after_lease(draft->directory, draft->target, O_RDWR | O_NOFOLLOW);
    if (fd >= 0)
        return write_existing(attempt, fd, writers);
    if (errno != ENOENT || attempt->condition->kind != WRITE_IF_UNMODIFIED)
        return fail_attempt(attempt);
    if (create_file(draft))
        return WRITTEN;
    if (errno == EEXIST)
        return try_again(attempt, "keeps being replaced by another process; try again later");
    return fail_attempt(attempt);
}

bool conditional_write(struct hutch__draft *draft, const struct write_condition *condition)
{
    if (condition->kind == WRITE_IF_ABSENT)
        return create_file(draft) || hutch__walk_fail(draft->walk, "write");
    if (condition->kind == WRITE_IF_UNMODIFIED)
        wait_for_later_time(condition->modified_ms);
    struct attempt attempt = { .draft = draft, .condition = condition };
    uint64_t began = hutch__now_ms();
    for (;;) {
        uint64_t waited_ms = hutch__now_ms() - began;
        attempt.needs_lease = waited_ms < LEASE_WAIT_MS;
        enum outcome outcome = try_once(&attempt);
        if (outcome != TRY_AGAIN)
            return outcome == WRITTEN;
        if (waited_ms >= HUTCH_BUSY_TIMEOUT_MS)
            return hutch__walk_refuse(draft->walk, HUTCH_FAILURE_IN_USE, attempt.retry_cause);
        hutch__sleep_before_retry();
    }
}
