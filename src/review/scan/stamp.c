#include "review/scan/stamp.h"

#include <string.h>
#include <sys/types.h>

#include <sha2.h>

#include "base/clock.h"
#include "review/directory.h"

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

bool hutch__stamps_match_but_for_ctime(const struct hutch__stamp *one,
                                       const struct hutch__stamp *other)
{
    return one->mode == other->mode && one->inode == other->inode && one->size == other->size &&
           one->modified_ns == other->modified_ns;
}

bool hutch__stamps_match(const struct hutch__stamp *one, const struct hutch__stamp *other)
{
    if (!hutch__stamps_match_but_for_ctime(one, other))
        return false;
    /* Adding or removing a hard link elsewhere changes the ctime too, and is not an edit. */
    return one->changed_ns == other->changed_ns || one->links != other->links;
}

static bool is_too_recent(const struct stat *status)
{
    /* A time with no fraction may come from a file system that counts in steps of two seconds. */
    uint64_t tick_us = HUTCH_CLOCK_TICK_US + (status->st_mtim.tv_nsec ? 0 : 2000000);
    uint64_t written_us = nanoseconds(status->st_mtim) / 1000;
    uint64_t now_us = hutch__clock_us(CLOCK_REALTIME);
    return written_us + tick_us > now_us && written_us < now_us + tick_us;
}

/* A scan makes thousands of short stamps, so this is no cryptographic hash. A sandbox that forged a
 * stamp would only keep its own change from being shown and applied. */
static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* The bits of a short stamp that stand for the ctime. */
#define CTIME_BITS ((uint64_t)0xffffff)

uint64_t hutch__short_stamp(const struct stat *status)
{
    if (!status->st_mode || S_ISDIR(status->st_mode) || is_too_recent(status))
        return 0;
    uint64_t stamp = mix(status->st_mode, status->st_ino);
    stamp = mix(stamp, (uint64_t)status->st_size);
    stamp = mix(stamp, nanoseconds(status->st_mtim));
    return (stamp & ~CTIME_BITS) | (mix(stamp, nanoseconds(status->st_ctim)) & CTIME_BITS);
}

bool hutch__short_stamps_match_but_for_ctime(uint64_t one, uint64_t other)
{
    return one && other && ((one ^ other) & ~CTIME_BITS) == 0;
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
