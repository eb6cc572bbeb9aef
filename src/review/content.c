#include "review/content.h"

#include <fcntl.h>
#include <string.h>
#include <sys/types.h>

#include <sha2.h>

#include "base/cancel.h"
#include "base/fd.h"

enum { CHUNK = 32 << 10 };

static void take(struct hutch__side *side, const struct hutch__reading *reading, SHA2_CTX *hash,
                 const char *bytes, size_t length)
{
    SHA256Update(hash, (const uint8_t *)bytes, length);
    side->size += length;
    side->is_binary = side->is_binary || side->size > HUTCH_TEXT_MAX || memchr(bytes, '\0', length);
    if (reading->text && !side->is_binary)
        hutch__buf_append(reading->text, bytes, length);
}

/* A hole stays one, so that a sparse file cannot fill the host's disk. */
static bool copy_chunk(int fd, const char *bytes, size_t length)
{
    if (bytes[0] || memcmp(bytes, bytes + 1, length - 1) != 0)
        return hutch__write_all(fd, bytes, length) == 0;
    off_t end = lseek(fd, (off_t)length, SEEK_CUR);
    return end >= 0 && ftruncate(fd, end) == 0;
}

static bool read_file(struct hutch__side *side, const struct hutch__reading *reading,
                      SHA2_CTX *hash)
{
    HUTCH_AUTO_CLOSE int fd = openat(reading->directory, reading->name,
                                     O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    errno = ESTALE;
    char chunk[CHUNK];
    while (S_ISREG(status.st_mode)) {
        errno = ECANCELED;
        ssize_t got =
            hutch__cancel_check(reading->cancel, NULL) < 0 ? -1 : read(fd, chunk, sizeof(chunk));
        if (got <= 0)
            return got == 0;
        take(side, reading, hash, chunk, (size_t)got);
        if (reading->copy >= 0 && !copy_chunk(reading->copy, chunk, (size_t)got))
            break;
    }
    return false;
}

bool hutch__side_read(struct hutch__side *side, const struct hutch__reading *reading)
{
    if (!hutch__side_has_content(side))
        return true;
    *side = (struct hutch__side){ side->mode };
    SHA2_CTX hash;
    SHA256Init(&hash);
    if (S_ISLNK(side->mode)) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(reading->directory, reading->name, target, sizeof(target));
        if (length < 0)
            return false;
        take(side, reading, &hash, target, (size_t)length);
    } else if (!read_file(side, reading, &hash)) {
        return false;
    }
    SHA256End(&hash, side->hash.text);
    errno = ENOMEM;
    return !reading->text || !reading->text->failed;
}

int hutch__fail_reading(const char *path, hutch_error **err)
{
    if (errno == ECANCELED)
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    if (errno == EACCES)
        return hutch__fail(
            err, HUTCH_EDENIED,
            "cannot read '%.500s'; make it readable inside the sandbox, or discard it", path);
    if (errno == ESTALE || errno == ENOENT || errno == ELOOP || errno == ENOTDIR || errno == EINVAL)
        return hutch__fail(
            err, HUTCH_ECONFLICT,
            "'%.500s' changed while it was read; try again, or stop the sandbox first", path);
    return hutch__fail_errno(err, "cannot read '%.500s'", path);
}
