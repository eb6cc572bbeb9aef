/* The step for a file that has to keep its inode, such as one with a second hard link. The staged
 * content is copied into it, and a rollback copies the backup into it. */
#include <fcntl.h>
#include <string.h>

#include "archive/locks.h"
#include "base/fd.h"
#include "review/transaction/fingerprint.h"
#include "review/transaction/step.h"
#include "review/transaction/system.h"

enum {
    CHUNK = 32 << 10,
    SECTOR = 512, /* a write that is cut short, even by a power cut, stops between two of these */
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
    char wanted[CHUNK];
    char present[CHUNK];
    for (off_t at = 0;;) {
        errno = ECANCELED;
        if (hutch_cancel_triggered(cancel))
            return false;
        ssize_t length = pread(from, wanted, CHUNK, at);
        if (length <= 0)
            return length == 0 && ftruncate(to, at) == 0;
        memset(present, 0, sizeof(present));
        if (pread(to, present, (size_t)length, at) < 0)
            return false;
        if (memcmp(wanted, present, (size_t)length) != 0 &&
            (lseek(to, at, SEEK_SET) < 0 || hutch__write_all(to, wanted, (size_t)length) < 0))
            return false;
        at += length;
    }
}

/* Someone who may write to a file may still lack the right to set its mode. */
static bool ensure_mode(int fd, mode_t mode)
{
    struct stat status;
    return fstat(fd, &status) == 0 &&
           ((status.st_mode & 07777) == (mode & 07777) || fchmod(fd, mode & 07777) == 0);
}

static bool is_as_scanned(const struct hutch__site *site, int target)
{
    struct stat status;
    if (fstat(target, &status) < 0)
        return false;
    struct hutch__stamp stamp = hutch__stamp_of(&status);
    errno = ESTALE;
    return hutch__fingerprint_entry("", &stamp) == site->step->old_fingerprint;
}

bool hutch__overwrite_do(const struct hutch__site *site)
{
    HUTCH_AUTO_CLOSE int staged = open_file(site->parent, site->staged, O_RDONLY);
    /* The backup's new name tells a rollback that the file may have been written to. */
    if (staged < 0 || !hutch__rename_to_free_name(site->parent, site->backup, site->spare) ||
        fsync(site->parent) < 0)
        return false;
    HUTCH_AUTO_CLOSE int target = hutch__open_to_overwrite(site->parent, site->name);
    /* Where a lease is granted, nobody can open the file between the check and the last write. */
    if (target >= 0)
        hutch__lease_take(target, F_WRLCK);
    if (target >= 0 && is_as_scanned(site, target))
        return copy_content(staged, target, site->cancel) &&
               ensure_mode(target, site->step->new_mode);
    int cause = errno == ENOENT ? ESTALE : errno;
    hutch__rename_to_free_name(site->parent, site->spare, site->backup);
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

/* Whether `found` is what writing `top` over `below` leaves, before the file is cut to size. */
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
        errno = ESTALE;
        if (found.length < HUTCH_MIN(old.length, new.length) ||
            (found.length > old.length && found.length > new.length))
            return false;
        if (!found.length)
            return true;
        if (!is_written_over(&found, &new, old) && !is_written_over(&found, &old, new))
            return false;
    }
}

static bool restore(const struct hutch__site *site, int backup)
{
    struct stat status;
    if (hutch__look(site->parent, site->name, &status) < 0)
        return false;
    errno = ESTALE;
    if (!S_ISREG(status.st_mode))
        return false;
    HUTCH_AUTO_CLOSE int staged = open_file(site->parent, site->staged, O_RDONLY);
    if (staged < 0) {
        errno = errno == ENOENT ? ESTALE : errno;
        return false;
    }
    HUTCH_AUTO_CLOSE int target = hutch__open_to_overwrite(site->parent, site->name);
    if (target < 0 || !has_only_our_writes(target, backup, staged) ||
        !copy_content(backup, target, NULL) || !ensure_mode(target, site->step->old_mode))
        return false;
    uint64_t modified_ns = site->step->old_modified_ns;
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
                                      { (time_t)(modified_ns / NS_PER_SECOND),
                                        (long)(modified_ns % NS_PER_SECOND) } };
    /* Only the owner may set the time, and the content matters more. */
    futimens(target, times);
    return true;
}

bool hutch__overwrite_undo(struct hutch__site *site)
{
    HUTCH_AUTO_CLOSE int backup = open_file(site->parent, site->spare, O_RDONLY);
    if (backup < 0)
        return errno == ENOENT;
    if (restore(site, backup))
        return true;
    if (errno != ESTALE)
        return false;
    site->displaced = site->spare;
    return true;
}
