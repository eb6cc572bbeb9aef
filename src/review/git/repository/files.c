#include "review/git/repository/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

#include <sha1.h>
#include <sha2.h>

#include "base/text.h"

enum { FILE_MAX_BYTES = 64 << 20, CHUNK_BYTES = 64 << 10 };

static bool check_regular(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        errno = EINVAL;
    return S_ISREG(status->st_mode);
}

int hutch__git_open_file(int directory, const char *path, struct stat *status)
{
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(directory, path, &name);
    /* Merely opening a device can have effects, so the type is checked before as well as after. */
    if (parent < 0 || fstatat(parent, name, status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !check_regular(status))
        return -1;
    HUTCH_AUTO_CLOSE int fd =
        openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) < 0 || !check_regular(status))
        return -1;
    return hutch__take_fd(&fd);
}

int hutch__git_open_directory(int directory, const char *path)
{
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(directory, path, &name);
    return parent < 0 ? -1 : hutch__open_directory(parent, *name ? name : ".");
}

bool hutch__git_has_entry(int directory, const char *path)
{
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(directory, path, &name);
    struct stat status;
    return parent >= 0 && fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

int hutch__git_fail_file(const char *action, const char *path, hutch_error **err)
{
    int cause = errno;
    if (cause == ECANCELED)
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    HUTCH_AUTO_FREE char *shown = hutch__text_printable(path);
    if (!shown || cause == ENOMEM)
        return hutch__fail_memory(err);
    if (cause == EINVAL || cause == ENOTDIR || cause == ELOOP)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "cannot %s '%s': it is, or lies behind, a symbolic link or another "
                           "type of file than git keeps there",
                           action, shown);
    int code = cause == ENOSPC || cause == EDQUOT ? HUTCH_ENO_SPACE : HUTCH_ESYSTEM;
    hutch__error_set(err, code, cause, "cannot %s '%s'", action, shown);
    return code;
}

int hutch__git_read_file(int directory, const char *path, struct hutch__buf *out, hutch_error **err)
{
    struct stat status;
    HUTCH_AUTO_CLOSE int fd = hutch__git_open_file(directory, path, &status);
    if (fd < 0)
        return errno == ENOENT ? 0 : hutch__git_fail_file("read", path, err);
    if (status.st_size > FILE_MAX_BYTES) {
        errno = EFBIG;
        return hutch__git_fail_file("read more than 64 MiB of", path, err);
    }
    for (size_t left = (size_t)status.st_size; left;) {
        char *room = hutch__buf_reserve(out, left);
        if (!room)
            return hutch__fail_memory(err);
        ssize_t got = read(fd, room, left);
        if (got < 0)
            return hutch__git_fail_file("read", path, err);
        hutch__buf_commit(out, (size_t)got);
        left = got ? left - (size_t)got : 0;
    }
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static bool remove_entry(int directory, const char *name, int depth)
{
    struct stat status;
    if (!hutch__stat_entry(directory, name, &status))
        return false;
    if (!S_ISDIR(status.st_mode))
        return !status.st_mode || unlinkat(directory, name, 0) == 0 || errno == ENOENT;
    if (depth > HUTCH_REVIEW_DEPTH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    HUTCH_AUTO_CLOSE int fd = hutch__open_directory(directory, name);
    HUTCH_AUTO_NAMES(names);
    if (fd < 0 || !hutch__names_read(fd, &names))
        return false;
    HUTCH_AUTO_WRITE_ACCESS(writable, fd);
    for (size_t i = 0; i < names.count; i++)
        if (!remove_entry(fd, names.items[i], depth + 1))
            return false;
    return unlinkat(directory, name, AT_REMOVEDIR) == 0;
}

bool hutch__git_remove(int directory, const char *name)
{
    return remove_entry(directory, name, 0);
}

static void begin_blob(SHA1_CTX *hash, uint64_t size)
{
    char header[32];
    int length = snprintf(header, sizeof(header), "blob %llu", (unsigned long long)size);
    SHA1Init(hash);
    SHA1Update(hash, (const uint8_t *)header, (size_t)length + 1);
}

struct hutch__hex hutch__git_hash_blob(const char *bytes, size_t length)
{
    SHA1_CTX hash;
    begin_blob(&hash, length);
    SHA1Update(&hash, (const uint8_t *)bytes, length);
    struct hutch__hex id;
    SHA1End(&hash, id.text);
    return id;
}

bool hutch__git_hash_file(int fd, off_t size, const hutch_cancel *cancel,
                          struct hutch__content_ids *out)
{
    HUTCH_AUTO_FREE uint8_t *chunk = malloc(CHUNK_BYTES);
    if (!chunk)
        return false;
    SHA1_CTX blob;
    SHA2_CTX lfs;
    begin_blob(&blob, (uint64_t)size);
    SHA256Init(&lfs);
    for (off_t offset = 0; offset < size;) {
        if (hutch_cancel_triggered(cancel)) {
            errno = ECANCELED;
            return false;
        }
        ssize_t got = pread(fd, chunk, (size_t)HUTCH_MIN(size - offset, CHUNK_BYTES), offset);
        if (got < 0)
            return false;
        /* A file that has shrunk meanwhile gets ids that match nothing. */
        if (got == 0)
            break;
        SHA1Update(&blob, chunk, (size_t)got);
        SHA256Update(&lfs, chunk, (size_t)got);
        offset += got;
    }
    SHA1End(&blob, out->blob.text);
    SHA256End(&lfs, out->lfs.text);
    return true;
}
