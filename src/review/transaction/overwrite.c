/* An overwrite is the step for a file that has to keep its inode, such as one with a second hard
 * link. The staged content is copied into it, and a rollback copies the backup into it. */
#include <fcntl.h>
#include <string.h>

#include "archive/locks.h"
#include "base/fd.h"
#include "review/scan/stamp.h"
#include "review/transaction/step.h"

enum {
    CHUNK = 32 << 10,
    SECTOR = 512, /* an interrupted write stops at a sector boundary, even in a power cut */
    NS_PER_SECOND = 1000000000,
};

static int open_file(int directory, const char *name, int access)
{
    return openat(directory, name, access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

int hutch__open_to_overwrite(int directory, const char *name)
{
    int fd = open_file(directory, name, O_RDWR);
    if (fd >= 0 || errno != EACCES)
        return fd;
    HUTCH_AUTO_CLOSE int reader = open_file(directory, name, O_RDONLY);
    HUTCH_AUTO_WRITE_ACCESS(writable, reader);
    return open_file(directory, name, O_RDWR);
}

/* Only chunks that differ are written, so holes stay holes and a rollback needs little room. */
static bool copy_content(int from, int to, const hutch_cancel *cancel)
{
    HUTCH_AUTO_FREE char *wanted = malloc(CHUNK);
    HUTCH_AUTO_FREE char *present = malloc(CHUNK);
    if (!wanted || !present)
        return false;
    off_t offset = 0;
    while (!hutch_cancel_triggered(cancel)) {
        ssize_t length = pread(from, wanted, CHUNK, offset);
        if (length < 0)
            return false;
        if (length == 0)
            return ftruncate(to, offset) == 0;
        memset(present, 0, CHUNK);
        if (pread(to, present, (size_t)length, offset) < 0)
            return false;
        if (memcmp(wanted, present, (size_t)length) != 0 &&
            (lseek(to, offset, SEEK_SET) < 0 || hutch__write_all(to, wanted, (size_t)length) < 0))
            return false;
        offset += length;
    }
    errno = ECANCELED;
    return false;
}

/* Someone who may write to a file may still lack the right to set its mode. */
static bool ensure_mode(int fd, mode_t mode)
{
    struct stat status;
    return fstat(fd, &status) == 0 &&
           ((status.st_mode & 07777) == (mode & 07777) || fchmod(fd, mode & 07777) == 0);
}

static bool is_unchanged_since_scan(const struct hutch__step_files *files, int target)
{
    struct stat status;
    if (fstat(target, &status) < 0)
        return false;
    struct hutch__stamp stamp = hutch__stamp_of(&status);
    if (hutch__fingerprint_entry("", &stamp) != files->step->old_fingerprint) {
        errno = ESTALE;
        return false;
    }
    return true;
}

bool hutch__overwrite_do(const struct hutch__step_files *files)
{
    HUTCH_AUTO_CLOSE int staged = open_file(files->parent, files->staged, O_RDONLY);
    /* Renaming the backup to `spare` tells a rollback that the target may have been written to. */
    if (staged < 0 || !hutch__rename_to_free_name(files->parent, files->backup, files->spare) ||
        fsync(files->parent) < 0)
        return false;
    HUTCH_AUTO_CLOSE int target = hutch__open_to_overwrite(files->parent, files->name);
    /* Ask for a lease (see archive/locks.h). If it is granted, nobody can open the target between
     * the check below and the last write. */
    if (target >= 0)
        hutch__lease_take(target, F_WRLCK);
    if (target >= 0 && is_unchanged_since_scan(files, target))
        return copy_content(staged, target, files->cancel) &&
               ensure_mode(target, files->step->new_mode);
    /* Nothing was written, so undo the backup's rename, and a rollback will skip this file. */
    int cause = errno == ENOENT ? ESTALE : errno;
    hutch__rename_to_free_name(files->parent, files->spare, files->backup);
    errno = cause;
    return false;
}

struct sector {
    char bytes[SECTOR]; /* zeros follow the file's end */
    size_t length;
};

static bool read_sector(int fd, off_t at, struct sector *out)
{
    *out = (struct sector){ 0 };
    ssize_t length = pread(fd, out->bytes, SECTOR, at);
    out->length = length < 0 ? 0 : (size_t)length;
    return length >= 0;
}

/* Whether `found` is the result of writing `top` over `below`. If `top` is shorter, the rest of
 * `below` is still there, since copy_content() truncates the file only at the end. */
static bool is_written_over(const struct sector *found, const struct sector *top,
                            struct sector below)
{
    memcpy(below.bytes, top->bytes, top->length);
    return memcmp(found->bytes, below.bytes, found->length) == 0;
}

/* Whether the target holds only what the overwrite and its rollback can have put there. False with
 * ESTALE means that someone else has edited it. */
static bool has_only_our_writes(int target, int old_version, int new_version)
{
    for (off_t at = 0;; at += SECTOR) {
        struct sector found;
        struct sector old;
        struct sector new;
        if (!read_sector(target, at, &found) || !read_sector(old_version, at, &old) ||
            !read_sector(new_version, at, &new))
            return false;
        bool is_too_short = found.length < old.length && found.length < new.length;
        bool is_too_long = found.length > old.length && found.length > new.length;
        bool has_our_bytes =
            is_written_over(&found, &new, old) || is_written_over(&found, &old, new);
        if (is_too_short || is_too_long || !has_our_bytes) {
            errno = ESTALE;
            return false;
        }
        if (!found.length)
            return true;
    }
}

static bool restore(const struct hutch__step_files *files, int backup)
{
    struct stat status;
    if (!hutch__stat_entry(files->parent, files->name, &status))
        return false;
    if (!S_ISREG(status.st_mode)) {
        errno = ESTALE;
        return false;
    }
    HUTCH_AUTO_CLOSE int staged = open_file(files->parent, files->staged, O_RDONLY);
    if (staged < 0) {
        if (errno == ENOENT)
            errno = ESTALE;
        return false;
    }
    HUTCH_AUTO_CLOSE int target = hutch__open_to_overwrite(files->parent, files->name);
    if (target < 0 || !has_only_our_writes(target, backup, staged) ||
        !copy_content(backup, target, NULL) || !ensure_mode(target, files->step->old_mode))
        return false;
    uint64_t modified_ns = files->step->old_modified_ns;
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
                                      { .tv_sec = (time_t)(modified_ns / NS_PER_SECOND),
                                        .tv_nsec = (long)(modified_ns % NS_PER_SECOND) } };
    /* A failure is ignored: only the owner may set the time, and the content matters more. */
    futimens(target, times);
    return true;
}

bool hutch__overwrite_undo(struct hutch__step_files *files)
{
    HUTCH_AUTO_CLOSE int backup = open_file(files->parent, files->spare, O_RDONLY);
    if (backup < 0)
        return errno == ENOENT;
    if (restore(files, backup))
        return true;
    if (errno != ESTALE)
        return false;
    files->displaced = files->spare;
    return true;
}
