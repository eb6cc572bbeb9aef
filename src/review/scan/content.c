#include "review/scan/content.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

#include <sha2.h>

#include "base/fd.h"
#include "review/directory.h"

/* A file's hash depends on this size. Do not change it, because a hash that one release of hutch
 * has stored may be compared by another. */
enum { CHUNK_BYTES = 32 << 10 };

struct hutch__side hutch__side_of(const struct stat *status)
{
    struct hutch__side side = { .mode = status->st_mode & (S_IFMT | 0777) };
    /* Only some systems give a link a mode of its own. */
    if (S_ISLNK(side.mode))
        side.mode |= 0777;
    if (hutch__side_has_content(&side))
        side.size = (uint64_t)status->st_size;
    else if (!S_ISDIR(side.mode))
        side.mode = 0;
    return side;
}

void hutch__side_mark_unread(struct hutch__side *side, uint64_t stamp)
{
    snprintf(side->hash.text, sizeof(side->hash.text), "?%" PRIx64, stamp);
}

bool hutch__sides_have_same_content(const struct hutch__side *one, const struct hutch__side *other)
{
    return (one->mode & S_IFMT) == (other->mode & S_IFMT) && one->size == other->size &&
           strcmp(one->hash.text, other->hash.text) == 0;
}

bool hutch__sides_equal(const struct hutch__side *one, const struct hutch__side *other)
{
    return one->mode == other->mode && hutch__sides_have_same_content(one, other);
}

/* The hash leaves out chunks of zeros, so it has to say where the others lie. */
static void hash_range(SHA2_CTX *hash, uint64_t offset, uint64_t length)
{
    const uint64_t range[] = { offset, length };
    SHA256Update(hash, (const uint8_t *)range, sizeof(range));
}

struct hutch__side hutch__side_of_text(const struct hutch__buf *text, mode_t mode)
{
    struct hutch__side side = { .mode = mode, .size = text->length };
    SHA2_CTX hash;
    SHA256Init(&hash);
    SHA256Update(&hash, (const uint8_t *)&side.size, sizeof(side.size));
    for (size_t offset = 0; offset < text->length; offset += CHUNK_BYTES) {
        size_t length = HUTCH_MIN(CHUNK_BYTES, text->length - offset);
        hash_range(&hash, offset, length);
        SHA256Update(&hash, (const uint8_t *)text->data + offset, length);
    }
    SHA256End(&hash, side.hash.text);
    return side;
}

struct reader {
    struct hutch__side *side;
    const struct hutch__read_request *request;
    SHA2_CTX hash;
    off_t copy_end; /* where the last chunk that was copied ends */
};

static void add_bytes(struct reader *reader, const char *bytes, size_t length)
{
    const struct hutch__read_request *request = reader->request;
    if (!request->skips_hash)
        SHA256Update(&reader->hash, (const uint8_t *)bytes, length);
    if (!reader->side->is_binary && memchr(bytes, '\0', length))
        reader->side->is_binary = true;
    if (request->text && (request->keeps_binary || !reader->side->is_binary))
        hutch__buf_append(request->text, bytes, length);
}

static bool copy_chunk(struct reader *reader, const char *chunk, size_t length, off_t offset)
{
    int fd = reader->request->copy_fd;
    if (offset != reader->copy_end && lseek(fd, offset, SEEK_SET) < 0)
        return false;
    reader->copy_end = offset + (off_t)length;
    return hutch__write_all(fd, chunk, length) == 0;
}

static bool is_all_zeros(const char *bytes, size_t length)
{
    /* The first byte is zero, and every other byte equals the one before it. */
    return bytes[0] == '\0' && memcmp(bytes, bytes + 1, length - 1) == 0;
}

static bool read_chunk(struct reader *reader, int fd, char *chunk, off_t offset)
{
    if (hutch_cancel_triggered(reader->request->cancel)) {
        errno = ECANCELED;
        return false;
    }
    size_t length = HUTCH_MIN(CHUNK_BYTES, reader->side->size - (uint64_t)offset);
    ssize_t got = pread(fd, chunk, length, offset);
    if (got < 0)
        return false;
    if ((size_t)got != length) {
        errno = ESTALE;
        return false;
    }
    if (is_all_zeros(chunk, length)) {
        reader->side->is_binary = true;
        return true;
    }
    hash_range(&reader->hash, (uint64_t)offset, length);
    add_bytes(reader, chunk, length);
    return reader->request->copy_fd < 0 || copy_chunk(reader, chunk, length, offset);
}

/* Chunks of zeros are neither hashed nor copied, and holes are not even read, so a sparse file can
 * neither stall a review nor fill the host's disk. */
static bool read_chunks(struct reader *reader, int fd)
{
    struct hutch__side *side = reader->side;
    HUTCH_AUTO_FREE char *chunk = malloc(CHUNK_BYTES);
    if (!chunk)
        return false;
    for (off_t offset = 0; (uint64_t)offset < side->size; offset += CHUNK_BYTES) {
        /* Skipping holes only pays in a file of more than one chunk. */
        off_t next_data = side->size <= CHUNK_BYTES ? offset : lseek(fd, offset, SEEK_DATA);
        if (next_data != offset)
            side->is_binary = true;
        /* ENXIO means that the rest of the file is a hole. */
        if (next_data < 0)
            return errno == ENXIO;
        if ((uint64_t)next_data >= side->size)
            return true;
        offset = next_data - next_data % CHUNK_BYTES;
        if (!read_chunk(reader, fd, chunk, offset))
            return false;
    }
    return true;
}

static bool read_file(struct reader *reader)
{
    struct hutch__side *side = reader->side;
    const struct hutch__read_request *request = reader->request;
    struct stat status;
    HUTCH_AUTO_CLOSE int opened =
        request->name ? hutch__open_file(request->directory, request->name, &status) : -1;
    int fd = request->name ? opened : request->fd;
    if (fd < 0 || (!request->name && fstat(fd, &status) < 0))
        return false;
    side->size = (uint64_t)status.st_size;
    side->is_binary = side->size > HUTCH_TEXT_MAX;
    SHA256Update(&reader->hash, (const uint8_t *)&side->size, sizeof(side->size));
    if (!read_chunks(reader, fd))
        return false;
    /* If the file ends in zeros, its copy is still too short. */
    if (request->copy_fd >= 0 && reader->copy_end != status.st_size)
        return ftruncate(request->copy_fd, status.st_size) == 0;
    return true;
}

static bool read_link(struct reader *reader)
{
    const struct hutch__read_request *request = reader->request;
    if (!request->name) {
        reader->side->size = request->target->length;
        add_bytes(reader, hutch__buf_text(request->target), request->target->length);
        return true;
    }
    char target[PATH_MAX];
    ssize_t length = readlinkat(request->directory, request->name, target, sizeof(target));
    if (length < 0)
        return false;
    reader->side->size = (uint64_t)length;
    add_bytes(reader, target, (size_t)length);
    return true;
}

bool hutch__side_read(struct hutch__side *side, const struct hutch__read_request *request)
{
    if (!hutch__side_has_content(side))
        return true;
    side->is_binary = false;
    struct reader reader = { .side = side, .request = request };
    SHA256Init(&reader.hash);
    bool is_read = S_ISLNK(side->mode) ? read_link(&reader) : read_file(&reader);
    if (!is_read)
        return false;
    if (!request->skips_hash)
        SHA256End(&reader.hash, side->hash.text);
    if (request->text && request->text->failed) {
        errno = ENOMEM;
        return false;
    }
    return true;
}

int hutch__fail_to_read(const char *path, hutch_error **err)
{
    if (errno == ECANCELED)
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    if (errno == EACCES)
        return hutch__fail(
            err, HUTCH_EDENIED,
            "cannot read '%.500s'; make it readable inside the sandbox, or discard it", path);
    if (errno == ENOMEM)
        return hutch__fail_memory(err);
    if (errno == EBADMSG)
        return hutch__fail(err, HUTCH_ESTATE,
                           "a stored version of '%.500s' is damaged; copy the file out with `hutch "
                           "cp`, and discard it",
                           path);
    if (errno == EAGAIN || hutch__errno_means_changed())
        return hutch__fail(
            err, HUTCH_ECONFLICT,
            "'%.500s' changed while it was read; try again, or stop the sandbox first", path);
    return hutch__fail_errno(err, "cannot read '%.500s'", path);
}
