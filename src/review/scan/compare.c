#include "review/scan/compare.h"

#include <string.h>

#include "base/cancel.h"
#include "review/directory.h"

enum { ATTEMPTS_MAX = 20 };

struct walk {
    const struct hutch__comparison *comparison;
    const struct hutch__entries *base;
    struct hutch__buf path; /* of the current entry */
    /* The first entry of the base that has not been visited. Its path is NULL at the end. */
    struct hutch__entry next;
    size_t offset_of_next;
    size_t offset_after_next;
    bool has_stopped;
};

static void walk_clear(struct walk *walk)
{
    hutch__buf_clear(&walk->path);
}

static void move_to(struct walk *walk, size_t offset)
{
    walk->next.path = NULL;
    walk->offset_of_next = offset;
    if (offset < walk->base->size)
        walk->offset_after_next = hutch__entries_read(walk->base, offset, &walk->next);
}

static bool base_continues_in(const struct walk *walk, const char *path)
{
    return walk->next.path && hutch__path_is_in_tree(walk->next.path, path);
}

static int walk_directory(struct walk *walk, int directory, const struct hutch__names *names,
                          unsigned depth, hutch_error **err);

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int enter(struct walk *walk, const struct hutch__found *found, unsigned depth,
                 hutch_error **err)
{
    bool is_directory = S_ISDIR(found->status.st_mode);
    if (!is_directory && !base_continues_in(walk, found->path))
        return HUTCH_VISIT_SKIP;
    const struct hutch__comparison *comparison = walk->comparison;
    if (depth >= HUTCH_REVIEW_DEPTH_MAX) {
        errno = ELOOP;
        return comparison->cannot_enter(comparison->context, found, err);
    }
    HUTCH_AUTO_CLOSE int directory = -1;
    HUTCH_AUTO_NAMES(names);
    if (is_directory) {
        directory = hutch__open_directory(found->directory, found->name);
        if (directory < 0 && hutch__errno_means_changed())
            return HUTCH_VISIT_AGAIN;
        struct stat inside;
        /* Listing a directory and looking at its entries need different rights. */
        if (directory < 0 || !hutch__names_read(directory, &names) ||
            (names.count && !hutch__stat_entry(directory, names.items[0], &inside)))
            return comparison->cannot_enter(comparison->context, found, err);
    }
    HUTCH_TRY(walk_directory(walk, directory, &names, depth + 1, err));
    return HUTCH_VISIT_SKIP;
}

/* Visits the walk's current path. `is_listed` is whether the directory has that very name, which a
 * stat() cannot tell on a file system that ignores case. */
/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int walk_entry(struct walk *walk, int directory, bool is_listed, unsigned depth,
                      hutch_error **err)
{
    const struct hutch__comparison *comparison = walk->comparison;
    struct hutch__found found = { .directory = directory };
    int r = HUTCH_VISIT_AGAIN;
    if (walk->next.path && strcmp(walk->next.path, walk->path.data) == 0) {
        if (is_listed && comparison->preload &&
            hutch__preload_has_unchanged(comparison->preload, walk->offset_of_next))
            r = HUTCH_VISIT_SKIP;
        found.base = walk->next;
        move_to(walk, walk->offset_after_next);
    }
    for (int attempt = 0; r == HUTCH_VISIT_AGAIN && attempt < ATTEMPTS_MAX; attempt++) {
        found.path = walk->path.data;
        found.base.path = found.path;
        found.name = hutch__path_last_name(found.path);
        if (!hutch__stat_entry(is_listed ? directory : -1, found.name, &found.status))
            return hutch__fail_to_read(found.path, err);
        r = comparison->visit(comparison->context, &found, err);
        if (r == HUTCH_VISIT_ENTER)
            r = enter(walk, &found, depth, err);
    }
    HUTCH_TRY(r);
    if (r == HUTCH_VISIT_AGAIN) {
        errno = ESTALE;
        return hutch__fail_to_read(walk->path.data, err);
    }
    if (r == HUTCH_VISIT_STOP)
        walk->has_stopped = true;
    if (base_continues_in(walk, walk->path.data))
        move_to(walk, hutch__entries_seek_past(walk->base, walk->path.data));
    return 0;
}

/* Adds the next name of the base or of `names` to the path of their directory, whichever comes
 * first. Returns false if both are at their end. */
static bool push_next_name(struct walk *walk, const struct hutch__names *names, size_t *index,
                           bool *is_listed)
{
    size_t length = walk->path.length;
    const char *listed = *index < names->count ? names->items[*index] : NULL;
    const char *in_base = NULL;
    const char *next = walk->next.path;
    if (next && hutch__path_is_in_tree(next, hutch__buf_text(&walk->path)) && next[length])
        in_base = next + (length ? length + 1 : 0);
    if (!listed && !in_base)
        return false;
    size_t base_length = in_base ? strcspn(in_base, "/") : 0;
    *is_listed = listed && (!in_base ||
                            hutch__compare_prefix_in_walk_order(in_base, base_length, listed) >= 0);
    if (length)
        hutch__buf_append(&walk->path, "/", 1);
    if (*is_listed) {
        hutch__buf_append(&walk->path, listed, strlen(listed));
        ++*index;
    } else {
        hutch__buf_append(&walk->path, in_base, base_length);
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int walk_directory(struct walk *walk, int directory, const struct hutch__names *names,
                          unsigned depth, hutch_error **err)
{
    const struct hutch__volume *volume = walk->comparison->volume;
    HUTCH_TRY(hutch__cancel_check(volume->review->cancel, err));
    size_t length = walk->path.length;
    size_t index = 0;
    bool is_listed;
    while (!walk->has_stopped && push_next_name(walk, names, &index, &is_listed)) {
        if (walk->path.failed)
            return hutch__fail_memory(err);
        size_t offset = walk->offset_after_next;
        if (is_listed || hutch__path_is_plain(hutch__buf_text(&walk->path)))
            HUTCH_TRY(walk_entry(walk, directory, is_listed, depth, err));
        if (!is_listed && walk->next.path && walk->offset_after_next <= offset)
            return hutch__fail(err, HUTCH_ESTATE,
                               "'%s/" HUTCH_BASE_NAME "' is damaged; copy the sandbox's work from "
                               "'" HUTCH_CLONE_NAME "' beside it, and destroy the sandbox with "
                               "--force",
                               volume->state_directory);
        hutch__path_pop(&walk->path, length);
    }
    return 0;
}

int hutch__compare(const struct hutch__comparison *comparison, const char *start, hutch_error **err)
{
    const struct hutch__volume *volume = comparison->volume;
    HUTCH_CLEANUP(walk_clear)
    struct walk walk = { .comparison = comparison, .base = &volume->base };
    int root = hutch__volume_root(volume, comparison->tree);
    move_to(&walk, hutch__entries_seek(walk.base, start));
    if (!*start) {
        HUTCH_AUTO_NAMES(names);
        if (!hutch__names_read(root, &names))
            return hutch__fail_to_read(".", err);
        return walk_directory(&walk, root, &names, 0, err);
    }
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(root, start, &name);
    if (parent < 0 && !hutch__errno_means_changed())
        return hutch__fail_to_read(start, err);
    hutch__buf_append(&walk.path, start, strlen(start));
    if (walk.path.failed)
        return hutch__fail_memory(err);
    return walk_entry(&walk, parent, true, hutch__path_depth(start), err);
}
