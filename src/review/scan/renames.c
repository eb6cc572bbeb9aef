#include "review/scan/renames.h"

#include <string.h>

#include "review/directory.h"

/* Beyond these, only equal files are paired. They are the limits of hutch__git_pair_similar(). */
enum { SIMILAR_FILES_MAX = 1000, SIMILAR_BYTES_MAX = 32 << 20 };

/* The additions or the deletions that have no partner yet. */
struct candidates {
    struct hutch__change **items;
    size_t count;
    struct hutch__buf *texts; /* for each item, once they are read */
};

static void candidates_clear(struct candidates *candidates)
{
    for (size_t i = 0; candidates->texts && i < candidates->count; i++)
        hutch__buf_clear(&candidates->texts[i]);
    free(candidates->texts);
    free(candidates->items);
}

static struct hutch__side *content_of(struct hutch__change *change)
{
    return change->new.mode ? &change->new : &change->old;
}

static int compare_content(struct hutch__change *one, struct hutch__change *other)
{
    return strcmp(content_of(one)->hash.text, content_of(other)->hash.text);
}

static int compare_content_and_name(struct hutch__change *one, struct hutch__change *other)
{
    int by_content = compare_content(one, other);
    if (by_content != 0)
        return by_content;
    return strcmp(hutch__path_last_name(one->path), hutch__path_last_name(other->path));
}

/* Changes that are otherwise equal stay in the order of their list. */
static int compare_candidates(const void *one_item, const void *other_item)
{
    struct hutch__change *one = *(struct hutch__change *const *)one_item;
    struct hutch__change *other = *(struct hutch__change *const *)other_item;
    int comparison = compare_content_and_name(one, other);
    if (comparison != 0 || one == other)
        return comparison;
    return one < other ? -1 : 1;
}

static void pair(struct hutch__change *added, struct hutch__change *deleted)
{
    added->rename_partner = deleted;
    deleted->rename_partner = added;
}

/* Empty files go too, since only their names could tell which belong together. */
static void drop_paired(struct candidates *candidates)
{
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++)
        if (!candidates->items[i]->rename_partner && content_of(candidates->items[i])->size)
            candidates->items[kept++] = candidates->items[i];
    candidates->count = kept;
}

static void pair_equal(struct candidates *added, struct candidates *deleted,
                       int (*compare)(struct hutch__change *, struct hutch__change *))
{
    size_t next_added = 0;
    size_t next_deleted = 0;
    while (next_added < added->count && next_deleted < deleted->count) {
        int comparison = compare(added->items[next_added], deleted->items[next_deleted]);
        if (comparison == 0)
            pair(added->items[next_added], deleted->items[next_deleted]);
        if (comparison <= 0)
            next_added++;
        if (comparison >= 0)
            next_deleted++;
    }
    drop_paired(added);
    drop_paired(deleted);
}

/* Keeps only the candidates that may be texts, and returns their size. */
static uint64_t keep_possible_texts(struct candidates *candidates)
{
    uint64_t bytes = 0;
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct hutch__side *side = content_of(candidates->items[i]);
        if (!S_ISREG(side->mode) || side->size > HUTCH_TEXT_MAX)
            continue;
        bytes += side->size;
        candidates->items[kept++] = candidates->items[i];
    }
    candidates->count = kept;
    return bytes;
}

/* A candidate that turns out to be binary, or can no longer be read, is dropped. */
static int read_texts(struct candidates *candidates, enum hutch__tree tree, hutch_error **err)
{
    candidates->texts = calloc(candidates->count, sizeof(*candidates->texts));
    if (!candidates->texts)
        return hutch__fail_memory(err);
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        struct hutch__change *change = candidates->items[i];
        struct hutch__side *side = content_of(change);
        bool was_read = hutch__change_read(change, side, tree, &candidates->texts[kept]);
        if (!was_read && errno != EAGAIN)
            return hutch__fail_to_read(change->path, err);
        if (was_read && !side->is_binary)
            candidates->items[kept++] = change;
        else
            hutch__buf_clear(&candidates->texts[kept]);
    }
    candidates->count = kept;
    return 0;
}

static int pair_similar(struct candidates *added, struct candidates *deleted, enum hutch__tree tree,
                        hutch_error **err)
{
    uint64_t bytes = keep_possible_texts(added) + keep_possible_texts(deleted);
    if (!added->count || !deleted->count || bytes > SIMILAR_BYTES_MAX ||
        added->count > SIMILAR_FILES_MAX || deleted->count > SIMILAR_FILES_MAX)
        return 0;
    HUTCH_TRY(read_texts(added, tree, err));
    HUTCH_TRY(read_texts(deleted, HUTCH_IN_PROJECT, err));
    if (!added->count || !deleted->count)
        return 0;
    HUTCH_AUTO_FREE size_t *partners = calloc(deleted->count, sizeof(*partners));
    if (!partners)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__git_pair_similar(added->items[0]->volume->review->git, deleted->texts,
                                      deleted->count, added->texts, added->count, partners, err));
    for (size_t i = 0; i < deleted->count; i++)
        if (partners[i] < added->count && !added->items[partners[i]]->rename_partner)
            pair(added->items[partners[i]], deleted->items[i]);
    return 0;
}

int hutch__find_renames(struct hutch__changes *changes, enum hutch__tree tree, hutch_error **err)
{
    const size_t item_size = sizeof(struct hutch__change *);
    HUTCH_CLEANUP(candidates_clear) struct candidates added = { 0 };
    HUTCH_CLEANUP(candidates_clear) struct candidates deleted = { 0 };
    added.items = calloc(changes->count + 1, item_size);
    deleted.items = calloc(changes->count + 1, item_size);
    if (!added.items || !deleted.items)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        if (change->is_base_lost || !hutch__side_is_hashed(content_of(change)) ||
            hutch__is_under_git(change->path))
            continue;
        if (!change->new.mode)
            deleted.items[deleted.count++] = change;
        else if (!change->old.mode)
            added.items[added.count++] = change;
    }
    qsort(added.items, added.count, item_size, compare_candidates);
    qsort(deleted.items, deleted.count, item_size, compare_candidates);
    pair_equal(&added, &deleted, compare_content_and_name);
    pair_equal(&added, &deleted, compare_content);
    return pair_similar(&added, &deleted, tree, err);
}
