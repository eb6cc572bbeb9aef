#include "review/changes.h"

#include <fcntl.h>
#include <string.h>
#include <sys/types.h>

#include <sha2.h>

#include "base/cancel.h"
#include "review/layer.h"

enum { CHANGES_MAX = 1000000 };

struct scan {
    struct hutch__changes *changes;
    const struct hutch__volume *volume;
    enum hutch__scan_effort effort;
    struct hutch__buf trail;
    struct hutch__baseline baseline;
};

/* A directory on both sides, either of which may be -1. */
struct level {
    int upper;
    int host;
    bool hides; /* what the layer lacks here is deleted */
    bool is_covered;
    unsigned depth;
};

void hutch__changes_clear(struct hutch__changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        free(changes->items[i].path);
    free(changes->items);
    *changes = (struct hutch__changes){ 0 };
}

int hutch__changes_append(struct hutch__changes *changes, struct hutch__change change,
                          const char *path, hutch_error **err)
{
    if (changes->count == CHANGES_MAX)
        return hutch__fail(
            err, HUTCH_ELIMIT,
            "there are more than a million changes; name some paths, or discard some");
    if (changes->count == changes->capacity) {
        size_t capacity = 2 * changes->capacity + 16;
        struct hutch__change *items = realloc(changes->items, capacity * sizeof(*items));
        if (!items)
            return hutch__fail_memory(err);
        *changes = (struct hutch__changes){ items, changes->count, capacity };
    }
    if (!(change.path = strdup(path)))
        return hutch__fail_memory(err);
    changes->items[changes->count++] = change;
    return 0;
}

static struct hutch__side side_of(const struct stat *status)
{
    struct hutch__side side = { status->st_mode & (S_IFMT | 0777) };
    side.size = hutch__side_has_content(&side) ? (uint64_t)status->st_size : 0;
    return side;
}

/* The layer gets a copy of a directory as soon as the sandbox writes below it. So its mode is a
 * change only if the sandbox has set it. */
static bool has_new_mode(const struct hutch__change *change, const struct hutch__stamp *before,
                         int upper, const char *name)
{
    if (change->old.mode == change->new.mode)
        return false;
    if (S_ISDIR(before->mode))
        return (before->mode & 0777) != (change->new.mode & 0777);
    /* The host has made it since. If the sandbox made one too, the host's mode stands. If the
     * sandbox saw the host's, then either side may have set the mode, and that is shown as a
     * conflict. */
    HUTCH_AUTO_CLOSE int directory = hutch__enter(upper, name);
    return hutch__layer_is_copy(directory);
}

static bool has_host_changed(const struct hutch__change *change, const struct hutch__stamp *before)
{
    /* All that a directory holds is checked by itself, and its mode is no loss if it goes. */
    if (S_ISDIR(before->mode) && S_ISDIR(change->old.mode))
        return S_ISDIR(change->new.mode) && (before->mode & 0777) != (change->old.mode & 0777);
    return !hutch__stamps_agree(&change->stamp, before);
}

/* For a failure to read that has just set errno. */
static bool is_tolerated(const struct scan *scan)
{
    return scan->effort == HUTCH_SCAN_TOLERANT && errno == EACCES;
}

/* False sets errno. */
static bool read_sides(const struct scan *scan, const struct level *level, const char *name,
                       struct hutch__change *change)
{
    bool is_quick = scan->effort == HUTCH_SCAN_QUICK || scan->effort == HUTCH_SCAN_TOLERANT;
    if (is_quick && !change->old.mode)
        return !S_ISREG(change->new.mode) || faccessat(level->upper, name, R_OK, AT_EACCESS) == 0;
    struct hutch__reading old = { level->host, name, scan->volume->cancel, NULL, -1 };
    struct hutch__reading new = { level->upper, name, scan->volume->cancel, NULL, -1 };
    return hutch__side_read(&change->old, &old) && hutch__side_read(&change->new, &new);
}

static int note_if_changed(struct scan *scan, const struct level *level, const char *name,
                           struct hutch__change change, hutch_error **err)
{
    const char *path = hutch__buf_text(&scan->trail);
    struct hutch__stamp before = hutch__baseline_find(&scan->baseline, path);
    change.conflicts = has_host_changed(&change, &before);
    if (S_ISDIR(change.old.mode) && S_ISDIR(change.new.mode))
        return has_new_mode(&change, &before, level->upper, name)
                   ? hutch__changes_append(scan->changes, change, path, err)
                   : 0;
    bool differs = change.old.mode != change.new.mode || change.old.size != change.new.size;
    if (differs && scan->effort == HUTCH_SCAN_FIRST_ONLY)
        return hutch__changes_append(scan->changes, change, path, err);
    bool is_read = read_sides(scan, level, name, &change);
    if (!is_read && !is_tolerated(scan))
        return hutch__fail_reading(path, err);
    differs = differs || !is_read || strcmp(change.old.hash.text, change.new.hash.text) != 0;
    return differs ? hutch__changes_append(scan->changes, change, path, err) : 0;
}

static int scan_directory(struct scan *scan, const struct level *level, hutch_error **err);

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int scan_entry(struct scan *scan, const struct level *level, const char *name,
                      hutch_error **err)
{
    const char *path = hutch__buf_text(&scan->trail);
    const json_t *wanted =
        level->is_covered ? json_true() : json_object_get(scan->volume->wanted, path);
    if (!wanted)
        return 0;
    struct stat old;
    struct stat new;
    if (hutch__look(level->host, name, &old) < 0 || hutch__look(level->upper, name, &new) < 0)
        return hutch__fail_reading(path, err);
    if (!new.st_mode && !level->hides)
        return 0;
    /* A whiteout is a device. No other special file is ever applied, so each counts as one. */
    if (!S_ISREG(new.st_mode) && !S_ISLNK(new.st_mode) && !S_ISDIR(new.st_mode))
        new.st_mode = 0;
    if (json_is_true(wanted) || (S_ISDIR(new.st_mode) && !S_ISDIR(old.st_mode)))
        HUTCH_TRY(note_if_changed(scan, level, name,
                                  (struct hutch__change){ scan->volume, NULL, side_of(&old),
                                                          side_of(&new), hutch__stamp_of(&old),
                                                          old.st_dev },
                                  err));
    if (!S_ISDIR(old.st_mode) && !S_ISDIR(new.st_mode))
        return 0;
    HUTCH_AUTO_CLOSE int upper = -1;
    HUTCH_AUTO_CLOSE int host = -1;
    if ((S_ISDIR(new.st_mode) && (upper = hutch__enter(level->upper, name)) < 0) ||
        (S_ISDIR(old.st_mode) && (host = hutch__enter(level->host, name)) < 0))
        return is_tolerated(scan) ? 0 : hutch__fail_reading(path, err);
    struct level below = { upper, host, level->hides || upper < 0 || hutch__layer_is_opaque(upper),
                           json_is_true(wanted), level->depth + 1 };
    return scan_directory(scan, &below, err);
}

/* Merges two sorted lists, giving each name once, and NULL at the end. */
static const char *next_of_both(const struct hutch__names *one, size_t *one_passed,
                                const struct hutch__names *other, size_t *other_passed)
{
    if (*one_passed == one->count)
        return *other_passed == other->count ? NULL : other->items[(*other_passed)++];
    if (*other_passed == other->count)
        return one->items[(*one_passed)++];
    int order = strcmp(one->items[*one_passed], other->items[*other_passed]);
    if (order >= 0)
        ++*other_passed;
    return order <= 0 ? one->items[(*one_passed)++] : other->items[*other_passed - 1];
}

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int scan_directory(struct scan *scan, const struct level *level, hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(scan->volume->cancel, err));
    if (level->depth > HUTCH_REVIEW_DEPTH_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "'%.200s...' is more than 200 directories deep; discard it",
                           hutch__buf_text(&scan->trail));
    HUTCH_AUTO_NAMES(ours);
    HUTCH_AUTO_NAMES(hidden);
    if (!hutch__names_read(level->upper, &ours) ||
        (level->hides && !hutch__names_read(level->host, &hidden)))
        return hutch__fail_reading(hutch__buf_text(&scan->trail), err);
    size_t ours_passed = 0;
    size_t hidden_passed = 0;
    for (const char *name; (name = next_of_both(&ours, &ours_passed, &hidden, &hidden_passed));) {
        if (scan->effort == HUTCH_SCAN_FIRST_ONLY && scan->changes->count)
            break;
        size_t length = hutch__trail_push(&scan->trail, name);
        HUTCH_TRY(scan->trail.failed ? hutch__fail_memory(err)
                                     : scan_entry(scan, level, name, err));
        hutch__trail_pop(&scan->trail, length);
    }
    return 0;
}

int hutch__changes_scan(struct hutch__changes *changes, const struct hutch__volume *volume,
                        enum hutch__scan_effort effort, hutch_error **err)
{
    if (volume->upper < 0)
        return 0;
    struct scan scan = { changes, volume, effort };
    struct level top = { volume->upper, volume->host,
                         .is_covered = hutch__volume_covers(volume, "") };
    int r = hutch__baseline_open(&scan.baseline, volume, err);
    r = r < 0 ? r : scan_directory(&scan, &top, err);
    hutch__baseline_clear(&scan.baseline);
    hutch__buf_clear(&scan.trail);
    return r;
}

void hutch__changes_keep_covered(struct hutch__changes *changes)
{
    size_t kept = 0;
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        if (hutch__volume_covers(change->volume, change->path))
            changes->items[kept++] = *change;
        else
            free(change->path);
    }
    changes->count = kept;
}

static struct hutch__path likeness(const struct hutch__change *change,
                                   const struct hutch__side *side)
{
    return hutch__path("%s %o %s", side->hash.text, side->mode & S_IFMT,
                       change->volume->target.text);
}

int hutch__changes_pair(struct hutch__changes *changes, hutch_error **err)
{
    if (!hutch__changes_delete_content(changes))
        return 0;
    /* For each content, the deleted files that have it, the first of them last. */
    json_auto_t *deleted = json_object();
    for (size_t i = changes->count; i--;) {
        const struct hutch__change *change = &changes->items[i];
        if (change->new.mode || !change->old.size)
            continue;
        struct hutch__path key = likeness(change, &change->old);
        if ((!json_object_get(deleted, key.text) &&
             json_object_set_new(deleted, key.text, json_array()) < 0) ||
            json_array_append_new(json_object_get(deleted, key.text), json_integer((json_int_t)i)) <
                0)
            return hutch__fail_memory(err);
    }
    for (struct hutch__change *added = changes->items; added < changes->items + changes->count;
         added++) {
        json_t *candidates = json_object_get(deleted, likeness(added, &added->new).text);
        size_t count = json_array_size(candidates);
        if (added->old.mode || !count)
            continue;
        added->twin = &changes->items[json_integer_value(json_array_get(candidates, count - 1))];
        added->twin->twin = added;
        json_array_remove(candidates, count - 1);
    }
    return 0;
}

struct hutch__hex hutch__changes_digest(const struct hutch__changes *changes)
{
    SHA2_CTX hash;
    SHA256Init(&hash);
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        struct hutch__path sides =
            hutch__path("%o %s %o %s", change->old.mode, change->old.hash.text, change->new.mode,
                        change->new.hash.text);
        const char *const parts[] = { change->volume->target.text, change->path, sides.text };
        for (size_t k = 0; k < HUTCH_COUNT(parts); k++)
            SHA256Update(&hash, (const uint8_t *)parts[k], strlen(parts[k]) + 1);
    }
    struct hutch__hex digest;
    SHA256End(&hash, digest.text);
    return digest;
}
