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
    if (!reading->skips_hash)
        SHA256Update(hash, (const uint8_t *)bytes, length);
    side->is_binary = side->is_binary || memchr(bytes, '\0', length);
    if (reading->text && !side->is_binary)
        hutch__buf_append(reading->text, bytes, length);
}

/* *copied is where the last chunk ended. */
static bool copy_chunk(int copy, const char *chunk, size_t length, off_t at, off_t *copied)
{
    if (at != *copied && lseek(copy, at, SEEK_SET) < 0)
        return false;
    *copied = at + (off_t)length;
    return hutch__write_all(copy, chunk, length) == 0;
}

/* Chunks of zeros are neither hashed nor copied, and holes are not even read, so a sparse file can
 * neither stall a review nor fill the host's disk. */
static bool read_chunks(int fd, struct hutch__side *side, const struct hutch__reading *reading,
                        SHA2_CTX *hash, off_t *copied)
{
    char chunk[CHUNK];
    for (off_t at = 0; (uint64_t)at < side->size; at += CHUNK) {
        off_t data = side->size <= CHUNK ? at : lseek(fd, at, SEEK_DATA);
        side->is_binary |= data != at;
        if (data < 0 || (uint64_t)data >= side->size)
            return data >= 0 || errno == ENXIO;
        at = data - data % CHUNK;
        uint64_t place[] = { (uint64_t)at, HUTCH_MIN(CHUNK, side->size - (uint64_t)at) };
        size_t length = place[1];
        bool is_cancelled = hutch__cancel_check(reading->cancel, NULL) < 0;
        errno = is_cancelled ? ECANCELED : ESTALE;
        if (is_cancelled || pread(fd, chunk, length, at) != (ssize_t)length)
            return false;
        bool is_zero = !chunk[0] && memcmp(chunk, chunk + 1, length - 1) == 0;
        side->is_binary |= is_zero;
        if (is_zero)
            continue;
        SHA256Update(hash, (const uint8_t *)place, sizeof(place));
        take(side, reading, hash, chunk, length);
        if (reading->copy >= 0 && !copy_chunk(reading->copy, chunk, length, at, copied))
            return false;
    }
    return true;
}

static bool read_file(struct hutch__side *side, const struct hutch__reading *reading,
                      SHA2_CTX *hash)
{
    HUTCH_AUTO_CLOSE int fd = openat(reading->directory, reading->name,
                                     O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    side->size = (uint64_t)status.st_size;
    side->is_binary = side->size > HUTCH_TEXT_MAX;
    SHA256Update(hash, (const uint8_t *)&side->size, sizeof(side->size));
    errno = ESTALE;
    off_t copied = 0;
    if (!S_ISREG(status.st_mode) || !read_chunks(fd, side, reading, hash, &copied))
        return false;
    return reading->copy < 0 || copied == status.st_size ||
           ftruncate(reading->copy, status.st_size) == 0;
}

bool hutch__side_read(struct hutch__side *side, const struct hutch__reading *reading)
{
    if (!hutch__side_has_content(side))
        return true;
    side->is_binary = false;
    SHA2_CTX hash;
    SHA256Init(&hash);
    if (S_ISLNK(side->mode)) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(reading->directory, reading->name, target, sizeof(target));
        if (length < 0)
            return false;
        side->size = (uint64_t)length;
        take(side, reading, &hash, target, (size_t)length);
    } else if (!read_file(side, reading, &hash)) {
        return false;
    }
    if (!reading->skips_hash)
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
