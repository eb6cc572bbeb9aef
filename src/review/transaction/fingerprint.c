#include "review/transaction/fingerprint.h"

#include <string.h>
#include <sys/types.h>

#include <sha2.h>

#include "review/directory.h"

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
    if (hutch__look(parent, name, &status) < 0)
        return false;
    struct hutch__stamp stamp = hutch__stamp_of(&status);
    *sum += hutch__fingerprint_entry(hutch__buf_text(path), &stamp);
    /* No tree that an apply moves is this deep, so the sum already differs from all that count. */
    if (!S_ISDIR(status.st_mode) || depth > HUTCH_REVIEW_DEPTH_MAX)
        return true;
    HUTCH_AUTO_CLOSE int directory = hutch__enter(parent, name);
    HUTCH_AUTO_NAMES(names);
    if (directory < 0 || !hutch__names_read(directory, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        size_t length = path->length;
        hutch__buf_printf(path, "/%s", names.items[i]);
        errno = ENOMEM;
        if (path->failed || !add_tree(directory, names.items[i], path, depth + 1, sum))
            return false;
        hutch__trail_pop(path, length);
    }
    return true;
}

bool hutch__fingerprint(int directory, const char *name, uint64_t *out)
{
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    *out = 0;
    return add_tree(directory, name, &path, 0, out);
}
