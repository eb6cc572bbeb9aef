#include "review/scan/identify.h"

#include "review/scan/stamp.h"
#include "review/store/objects.h"

enum { ATTEMPTS_MAX = 5 };

bool hutch__found_is_base(const struct hutch__found *found, enum hutch__tree tree)
{
    struct hutch__side side = hutch__side_of(&found->status);
    if (side.mode != found->base.side.mode)
        return false;
    if (!hutch__side_has_content(&side))
        return true;
    uint64_t stamp = found->base.stamps[tree];
    uint64_t present = hutch__short_stamp(&found->status);
    /* A new owner or hard link changes the ctime. If the base has no hash, reading the file could
     * not show that nothing else has changed. */
    if (tree == HUTCH_IN_CLONE && !hutch__side_is_hashed(&found->base.side))
        return hutch__short_stamps_match_but_for_ctime(stamp, present);
    return stamp && stamp == present;
}

static bool find_known_version(const struct hutch__volume *volume, enum hutch__tree tree,
                               const struct hutch__found *found, struct hutch__side *out)
{
    struct hutch__entry known = found->base;
    if (!hutch__found_is_base(found, tree)) {
        if (tree != HUTCH_IN_CLONE || !hutch__entries_find(&volume->view, found->path, &known))
            return false;
        uint64_t stamp = known.stamps[HUTCH_IN_CLONE];
        if (!stamp || stamp != hutch__short_stamp(&found->status))
            return false;
    }
    *out = known.side;
    return true;
}

static bool hash(const struct hutch__volume *volume, const struct hutch__found *found,
                 struct hutch__side *side)
{
    struct hutch__read_request request = { .directory = found->directory,
                                           .name = found->name,
                                           .cancel = volume->review->cancel,
                                           .copy_fd = -1 };
    return hutch__side_read(side, &request);
}

static bool store(const struct hutch__volume *volume, const struct hutch__found *found,
                  struct hutch__side *side)
{
    struct stat before = found->status;
    /* A copy that was made during a write may mix two versions, so it is made again. That is not
     * needed for a file that has only grown, as a log does. */
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        if (!hutch__object_store(volume->review, found->directory, found->name, side))
            return (errno == ENOSPC || errno == EDQUOT) && hash(volume, found, side);
        struct stat after;
        hutch__stat_entry(found->directory, found->name, &after);
        struct hutch__stamp old = hutch__stamp_of(&before);
        struct hutch__stamp new = hutch__stamp_of(&after);
        bool has_grown = old.inode == new.inode &&old.size &&new.size > old.size;
        if (hutch__stamps_match(&old, &new) || has_grown)
            break;
        before = after;
    }
    return true;
}

bool hutch__identify(const struct hutch__volume *volume, enum hutch__tree tree,
                     const struct hutch__found *found, enum hutch__reading reading,
                     struct hutch__side *out)
{
    *out = hutch__side_of(&found->status);
    if (!hutch__side_has_content(out))
        return true;
    bool is_known = find_known_version(volume, tree, found, out);
    if (reading == HUTCH_READ_STORE)
        return hutch__object_exists(volume->review, out) || store(volume, found, out);
    if (reading == HUTCH_READ_HASH)
        return hutch__side_is_hashed(out) || hash(volume, found, out);
    if (is_known)
        return true;
    bool is_small = out->size <= HUTCH_STORED_MAX;
    if (reading == HUTCH_READ_STORE_SMALL && is_small)
        return store(volume, found, out);
    uint64_t stamp = hutch__short_stamp(&found->status);
    const struct hutch__side *base = &found->base.side;
    if ((hutch__side_is_hashed(base) && base->size == out->size) || (is_small && !stamp))
        return hash(volume, found, out);
    if (tree == HUTCH_IN_CLONE)
        hutch__side_mark_unread(out, stamp);
    return true;
}

bool hutch__find(const struct hutch__volume *volume, struct hutch__cursor *cursor, const char *path,
                 struct hutch__found *out)
{
    *out = (struct hutch__found){ .path = path };
    hutch__entries_find(&volume->base, path, &out->base);
    out->directory = hutch__cursor_parent(cursor, path, &out->name);
    if (out->directory < 0)
        return hutch__errno_means_changed();
    return hutch__stat_entry(out->directory, out->name, &out->status);
}

int hutch__look_at(const struct hutch__volume *volume, struct hutch__cursor *cursor,
                   enum hutch__reading reading, const char *path, struct hutch__found *found,
                   struct hutch__side *side, hutch_error **err)
{
    enum hutch__tree tree = cursor->root == volume->clone ? HUTCH_IN_CLONE : HUTCH_IN_PROJECT;
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        if (hutch__find(volume, cursor, path, found) &&
            hutch__identify(volume, tree, found, reading, side))
            return 0;
        if (!hutch__errno_means_changed())
            break;
    }
    if (errno == EACCES && tree == HUTCH_IN_PROJECT)
        return hutch__fail(err, HUTCH_EDENIED,
                           "cannot read '%s/%.500s'; make it readable, or name other paths",
                           volume->project_path, path);
    return hutch__fail_to_read(path, err);
}
