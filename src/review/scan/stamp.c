#include "review/scan/stamp.h"

#include <string.h>
#include <sys/types.h>

#include <sha2.h>

#include "review/directory.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

static unsigned long long nanoseconds(struct timespec time)
{
    return (unsigned long long)time.tv_sec * 1000000000 + (unsigned long long)time.tv_nsec;
}

struct hutch__stamp hutch__stamp_of(const struct stat *status)
{
    /* A directory's stamp is only its mode, since its entries have stamps of their own. */
    if (S_ISDIR(status->st_mode))
        return (struct hutch__stamp){ .mode = status->st_mode };
    return (struct hutch__stamp){ .mode = status->st_mode,
                                  .inode = status->st_ino,
                                  .size = (unsigned long long)status->st_size,
                                  .links = status->st_nlink,
                                  .modified_ns = nanoseconds(status->st_mtim),
                                  .changed_ns = nanoseconds(status->st_ctim) };
}

bool hutch__stamps_match(const struct hutch__stamp *one, const struct hutch__stamp *other)
{
    if (one->mode != other->mode || one->inode != other->inode || one->size != other->size ||
        one->modified_ns != other->modified_ns)
        return false;
    /* Adding or removing a hard link elsewhere changes the ctime too, and is not an edit. */
    return one->changed_ns == other->changed_ns || one->links != other->links;
}

uint64_t hutch__fingerprint_entry(const char *path, const struct hutch__stamp *stamp)
{
    if (!stamp->mode)
        return 0;
    /* A directory's mode is left out, since an apply may have to make it writable for a moment. */
    const unsigned long long fields[] = { S_ISDIR(stamp->mode) ? S_IFDIR : stamp->mode,
                                          stamp->inode, stamp->size, stamp->modified_ns };
    SHA2_CTX hash;
    SHA256Init(&hash);
    SHA256Update(&hash, (const uint8_t *)fields, sizeof(fields));
    SHA256Update(&hash, (const uint8_t *)path, strlen(path));
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256Final(digest, &hash);
    uint64_t fingerprint;
    memcpy(&fingerprint, digest, sizeof(fingerprint));
    return fingerprint;
}

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static bool add_tree(int parent, const char *name, struct hutch__buf *path, unsigned depth,
                     uint64_t *sum)
{
    struct stat status;
    if (!hutch__stat_entry(parent, name, &status))
        return false;
    struct hutch__stamp stamp = hutch__stamp_of(&status);
    *sum += hutch__fingerprint_entry(hutch__buf_text(path), &stamp);
    /* It is safe to leave out what lies below the depth limit. An apply never moves a tree that
     * deep, so the sum already differs from each fingerprint in an apply's journal. */
    if (!S_ISDIR(status.st_mode) || depth > HUTCH_REVIEW_DEPTH_MAX)
        return true;
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(parent, name);
    HUTCH_AUTO_NAMES(names);
    if (directory < 0 || !hutch__names_read(directory, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        size_t length = path->length;
        hutch__buf_printf(path, "/%s", names.items[i]);
        if (path->failed) {
            errno = ENOMEM;
            return false;
        }
        if (!add_tree(directory, names.items[i], path, depth + 1, sum))
            return false;
        hutch__path_pop(path, length);
    }
    return true;
}

bool hutch__fingerprint(int directory, const char *name, uint64_t *out)
{
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    *out = 0;
    return add_tree(directory, name, &path, 0, out);
}
