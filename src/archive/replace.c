#include "archive/replace.h"

#include <fcntl.h>

#include "archive/attributes.h"
#include "archive/locks.h"
#include "archive/rewrite.h"
#include "base/clock.h"

/* What would survive if the draft were renamed over the old file. */
struct inheritance {
    bool owner;
    bool attributes;
    bool has_no_writers; /* no process has the old file open for writing, so no output is lost */
};

static bool is_open_for_writing(int fd, const struct stat *old,
                                bool (*has_writer)(const struct stat *file))
{
    enum hutch__lock_result lease = hutch__lease_take(fd, F_RDLCK);
    if (lease == HUTCH_LOCK_UNAVAILABLE)
        return has_writer && has_writer(old);
    return lease == HUTCH_LOCK_BUSY;
}

static bool copy_owner(const struct stat *old, int fd)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_uid == old->st_uid && status.st_gid == old->st_gid)
        return true;
    return fchown(fd, old->st_uid, old->st_gid) == 0;
}

static struct inheritance copy_metadata(struct hutch__draft *draft, const struct stat *old,
                                        bool (*has_writer)(const struct stat *file))
{
    struct inheritance kept = { 0 };
    HUTCH_AUTO_CLOSE int fd =
        hutch__open_after_lease(draft->directory, draft->target, O_RDONLY | O_NOFOLLOW);
    if (fd < 0)
        return kept;
    kept.attributes = hutch__attributes_copy(fd, draft->fd);
    kept.owner = copy_owner(old, draft->fd);
    kept.has_no_writers = !is_open_for_writing(fd, old, has_writer);
    return kept;
}

static bool rename_over(struct hutch__draft *draft, mode_t default_mode)
{
    return hutch__draft_finish(draft, default_mode) && hutch__draft_rename(draft);
}

static bool rename_or_fail(struct hutch__draft *draft, mode_t default_mode)
{
    if (!rename_over(draft, default_mode))
        return hutch__walk_fail(draft->walk, "write");
    return true;
}

static int open_for_rewrite(const struct hutch__draft *draft)
{
    int fd = hutch__open_after_lease(draft->directory, draft->target, O_RDWR | O_NOFOLLOW);
    if (fd < 0 && errno == EACCES)
        return hutch__open_after_lease(draft->directory, draft->target, O_WRONLY | O_NOFOLLOW);
    return fd;
}

static bool write_in_place(struct hutch__draft *draft, int fd)
{
    uint64_t deadline = hutch__now_ms() + HUTCH_BUSY_TIMEOUT_MS;
    while (hutch__write_lock_take(fd) == HUTCH_LOCK_BUSY) {
        if (hutch__now_ms() >= deadline)
            return hutch__walk_refuse(draft->walk, HUTCH_FAILURE_IN_USE,
                                      "is being written by another call; try again");
        hutch__sleep_before_retry();
    }
    /* If the lease is granted, nobody sees the file half written. */
    hutch__lease_take(fd, F_WRLCK);
    struct stat status;
    if (fstat(fd, &status) < 0)
        return hutch__walk_fail(draft->walk, "write");
    /* The file may have been replaced since it was checked. */
    if (!S_ISREG(status.st_mode))
        return hutch__walk_refuse_special_file(draft->walk,
                                               "is a FIFO, socket or device; choose another name");
    return hutch__rewrite(draft, fd, status.st_size, HUTCH_SHRINK_BY_TRUNCATING);
}

bool hutch__replace_inherit(struct hutch__draft *draft, int old_fd, const struct stat *old)
{
    return draft->is_beside && old->st_nlink == 1 && hutch__attributes_copy(old_fd, draft->fd) &&
           copy_owner(old, draft->fd);
}

bool hutch__replace_file_breaking_links(struct hutch__draft *draft)
{
    struct stat old;
    if (fstatat(draft->directory, draft->target, &old, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(old.st_mode) || old.st_nlink == 1)
        return hutch__replace_file(draft, NULL);
    copy_metadata(draft, &old, NULL);
    return rename_or_fail(draft, old.st_mode & 0777);
}

bool hutch__replace_file(struct hutch__draft *draft, bool (*has_writer)(const struct stat *file))
{
    struct stat old;
    if (fstatat(draft->directory, draft->target, &old, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(old.st_mode))
        return rename_or_fail(draft, 0644);

    struct inheritance kept = { 0 };
    if (draft->is_beside && old.st_nlink <= 1)
        kept = copy_metadata(draft, &old, has_writer);
    if (kept.owner && kept.attributes && kept.has_no_writers) {
        if (rename_over(draft, old.st_mode & 0777))
            return true;
        /* EBUSY comes from a file that is a mount point, and EPERM from a sticky directory. Such a
         * file may still be written in place. */
        if (errno != EBUSY && errno != EPERM)
            return hutch__walk_fail(draft->walk, "write");
    }

    HUTCH_AUTO_CLOSE int fd = open_for_rewrite(draft);
    if (fd >= 0)
        return write_in_place(draft, fd);
    /* A read-only file or a running program cannot be written in place. A rename is the only way
     * left, so it is used even if the file gets a new owner by it. */
    bool is_unwritable = errno == EACCES || errno == ETXTBSY;
    if (is_unwritable && old.st_nlink > 1)
        return hutch__walk_refuse(draft->walk, HUTCH_FAILURE_DENIED,
                                  "is read-only or running, and replacing it would part it from "
                                  "its other hard links; make it writable, or remove it first");
    if (is_unwritable && kept.attributes && rename_over(draft, old.st_mode & 0777))
        return true;
    return hutch__walk_fail(draft->walk, "write");
}
