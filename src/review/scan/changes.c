#include "review/scan/changes.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

#include <sha2.h>

#include "base/cancel.h"
#include "review/scan/baseline.h"

enum { CHANGES_MAX = 1000000 };

struct scan {
    struct hutch__changes *changes;
    const struct hutch__volume *volume;
    const struct hutch__source *source;
    enum hutch__scan_effort effort;
    struct hutch__buf path; /* of the current entry */
    struct hutch__baseline baseline;
};

/* One directory of the volume. A descriptor is -1 if that tree has no directory at this path. */
struct level {
    int in_source;
    int in_project;
    bool hides_project;       /* a name that the source lacks here is deleted */
    bool is_in_selected_tree; /* it is a selected tree, or lies below one */
    unsigned depth;
};

static void scan_clear(struct scan *scan)
{
    hutch__baseline_clear(&scan->baseline);
    hutch__buf_clear(&scan->path);
}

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
        changes->items = items;
        changes->capacity = capacity;
    }
    change.path = strdup(path);
    if (!change.path)
        return hutch__fail_memory(err);
    changes->items[changes->count++] = change;
    return 0;
}

static struct hutch__side side_of(const struct stat *status)
{
    struct hutch__side side = { .mode = status->st_mode & (S_IFMT | 0777) };
    if (hutch__side_has_content(&side))
        side.size = (uint64_t)status->st_size;
    return side;
}

/* The source gets a copy of a directory as soon as the sandbox writes below it. So the directory's
 * mode is a change only if the sandbox has set it. */
static bool has_new_directory_mode(const struct scan *scan, const struct level *level,
                                   const char *name, const struct hutch__change *change,
                                   const struct hutch__stamp *baseline)
{
    if (change->old.mode == change->new.mode)
        return false;
    if (S_ISDIR(baseline->mode))
        return (baseline->mode & 0777) != (change->new.mode & 0777);
    /* The baseline has no directory here, so the host has made it since the review began. If the
     * sandbox made its own as well, the host's mode stays, and there is no change. If the source
     * has a copy of the host's directory, then either side may have set the mode, and that is shown
     * as a conflict. */
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(level->in_source, name);
    return scan->source->ops->is_copy(scan->source, directory);
}

static bool has_host_changed(const struct hutch__change *change,
                             const struct hutch__stamp *baseline)
{
    /* Each entry of a directory is checked by itself. The directory's own mode matters only if the
     * directory stays. */
    if (S_ISDIR(baseline->mode) && S_ISDIR(change->old.mode))
        return S_ISDIR(change->new.mode) && (baseline->mode & 0777) != (change->old.mode & 0777);
    return !hutch__stamps_match(&change->stamp, baseline);
}

/* Whether the scan goes on after a failure that has just set errno. */
static bool is_tolerated(const struct scan *scan)
{
    return scan->effort == HUTCH_SCAN_TOLERANT && errno == EACCES;
}

/* Returns false and sets errno if it fails. */
static bool hash_both_sides(const struct scan *scan, const struct level *level, const char *name,
                            struct hutch__change *change)
{
    bool is_quick = scan->effort == HUTCH_SCAN_QUICK || scan->effort == HUTCH_SCAN_TOLERANT;
    if (is_quick && !change->old.mode) {
        if (!S_ISREG(change->new.mode))
            return true;
        return faccessat(level->in_source, name, R_OK, AT_EACCESS) == 0;
    }
    struct hutch__read_request old = {
        .directory = level->in_project, .name = name, .cancel = scan->volume->cancel, .copy_fd = -1
    };
    struct hutch__read_request new = old;
    new.directory = level->in_source;
    return hutch__side_read(&change->old, &old) && hutch__side_read(&change->new, &new);
}

static int append_if_changed(struct scan *scan, const struct level *level, const char *name,
                             const struct stat *old, const struct stat *new, hutch_error **err)
{
    const char *path = hutch__buf_text(&scan->path);
    struct hutch__change change = { .volume = scan->volume,
                                    .old = side_of(old),
                                    .new = side_of(new),
                                    .stamp = hutch__stamp_of(old),
                                    .device = old->st_dev };
    struct hutch__stamp baseline = hutch__baseline_find(&scan->baseline, path);
    change.conflicts = has_host_changed(&change, &baseline);

    bool differs = change.old.mode != change.new.mode || change.old.size != change.new.size;
    if (S_ISDIR(change.old.mode) && S_ISDIR(change.new.mode)) {
        differs = has_new_directory_mode(scan, level, name, &change, &baseline);
    } else if (!differs || scan->effort != HUTCH_SCAN_FIRST_ONLY) {
        bool is_read = hash_both_sides(scan, level, name, &change);
        if (!is_read && !is_tolerated(scan))
            return hutch__fail_to_read(path, err);
        if (!is_read || strcmp(change.old.hash.text, change.new.hash.text) != 0)
            differs = true;
    }
    return differs ? hutch__changes_append(scan->changes, change, path, err) : 0;
}

static int scan_directory(struct scan *scan, const struct level *level, hutch_error **err);

/* Sets *out to a descriptor if `status` is a directory's. Returns false if that open fails. */
static bool open_if_directory(int parent, const char *name, const struct stat *status, int *out)
{
    if (!S_ISDIR(status->st_mode))
        return true;
    *out = hutch__open_directory(parent, name);
    return *out >= 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int scan_entry(struct scan *scan, const struct level *level, const char *name,
                      hutch_error **err)
{
    const struct hutch__source *source = scan->source;
    const char *path = hutch__buf_text(&scan->path);
    enum hutch__selected selected = level->is_in_selected_tree
                                        ? HUTCH_SELECTED_TREE
                                        : hutch__selection_find(&scan->volume->selection, path);
    if (selected == HUTCH_SELECTED_NOT)
        return 0;
    struct stat old;
    struct hutch__source_entry entry;
    if (!hutch__stat_entry(level->in_project, name, &old) ||
        !source->ops->stat(source, level->in_source, name, &entry))
        return hutch__fail_to_read(path, err);
    if (!hutch__source_entry_exists(&entry) && !level->hides_project)
        return 0;
    /* A special file is never applied, so it only counts as deleting what the project has. */
    struct stat *new = &entry.status;
    if (!S_ISREG(new->st_mode) && !S_ISLNK(new->st_mode) && !S_ISDIR(new->st_mode))
        new->st_mode = 0;
    bool is_new_directory = S_ISDIR(new->st_mode) && !S_ISDIR(old.st_mode);
    if (selected == HUTCH_SELECTED_TREE || is_new_directory)
        HUTCH_TRY(append_if_changed(scan, level, name, &old, new, err));
    if (!S_ISDIR(old.st_mode) && !S_ISDIR(new->st_mode))
        return 0;

    HUTCH_AUTO_CLOSE int in_source = -1;
    HUTCH_AUTO_CLOSE int in_project = -1;
    if (!open_if_directory(level->in_source, name, new, &in_source) ||
        !open_if_directory(level->in_project, name, &old, &in_project))
        return is_tolerated(scan) ? 0 : hutch__fail_to_read(path, err);
    struct level child = {
        .in_source = in_source,
        .in_project = in_project,
        .hides_project =
            level->hides_project || in_source < 0 || source->ops->hides(source, in_source),
        .is_in_selected_tree = selected == HUTCH_SELECTED_TREE,
        .depth = level->depth + 1,
    };
    return scan_directory(scan, &child, err);
}

/* A position in a sorted list of names. */
struct name_reader {
    const struct hutch__names *names;
    size_t next;
};

static const char *peek_name(const struct name_reader *reader)
{
    return reader->next < reader->names->count ? reader->names->items[reader->next] : NULL;
}

/* Merges two sorted lists. It gives each name once, and NULL at the end. */
static const char *next_merged_name(struct name_reader *one, struct name_reader *other)
{
    const char *from_one = peek_name(one);
    const char *from_other = peek_name(other);
    if (!from_one && !from_other)
        return NULL;
    int comparison;
    if (from_one && from_other)
        comparison = strcmp(from_one, from_other);
    else
        comparison = from_one ? -1 : 1;
    if (comparison <= 0)
        one->next++;
    if (comparison >= 0)
        other->next++;
    return comparison <= 0 ? from_one : from_other;
}

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int scan_directory(struct scan *scan, const struct level *level, hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(scan->volume->cancel, err));
    if (level->depth > HUTCH_REVIEW_DEPTH_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "'%.200s...' is more than 200 directories deep; discard it",
                           hutch__buf_text(&scan->path));
    HUTCH_AUTO_NAMES(source_names);
    HUTCH_AUTO_NAMES(hidden_names);
    if (!scan->source->ops->list(scan->source, level->in_source, &source_names) ||
        (level->hides_project && !hutch__names_read(level->in_project, &hidden_names)))
        return hutch__fail_to_read(hutch__buf_text(&scan->path), err);
    struct name_reader from_source = { .names = &source_names };
    struct name_reader hidden = { .names = &hidden_names };
    for (;;) {
        const char *name = next_merged_name(&from_source, &hidden);
        if (!name || (scan->effort == HUTCH_SCAN_FIRST_ONLY && scan->changes->count))
            return 0;
        size_t length = hutch__path_push(&scan->path, name);
        if (scan->path.failed)
            return hutch__fail_memory(err);
        HUTCH_TRY(scan_entry(scan, level, name, err));
        hutch__path_pop(&scan->path, length);
    }
}

int hutch__changes_scan(struct hutch__changes *changes, const struct hutch__volume *volume,
                        enum hutch__scan_effort effort, hutch_error **err)
{
    if (volume->source->root < 0)
        return 0;
    HUTCH_CLEANUP(scan_clear)
    struct scan scan = {
        .changes = changes, .volume = volume, .source = volume->source, .effort = effort
    };
    HUTCH_TRY(hutch__baseline_open(&scan.baseline, volume, err));
    struct level top = { .in_source = volume->source->root,
                         .in_project = volume->project,
                         .is_in_selected_tree = hutch__selection_covers(&volume->selection, "") };
    return scan_directory(&scan, &top, err);
}

void hutch__changes_keep_selected(struct hutch__changes *changes)
{
    size_t kept = 0;
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        if (hutch__selection_covers(&change->volume->selection, change->path))
            changes->items[kept++] = *change;
        else
            free(change->path);
    }
    changes->count = kept;
}

static int compare_path_with_change(const void *path, const void *change)
{
    return hutch__compare_in_walk_order(path, ((const struct hutch__change *)change)->path);
}

const struct hutch__change *hutch__changes_find(const struct hutch__changes *changes, size_t first,
                                                const char *path)
{
    if (first == changes->count)
        return NULL;
    return bsearch(path, &changes->items[first], changes->count - first, sizeof(*changes->items),
                   compare_path_with_change);
}

bool hutch__changes_has_child(const struct hutch__changes *changes, size_t index)
{
    if (index + 1 == changes->count)
        return false;
    const struct hutch__change *change = &changes->items[index];
    const struct hutch__change *next = &changes->items[index + 1];
    return next->volume == change->volume && hutch__path_within(next->path, change->path);
}

static bool deletes_content(const struct hutch__change *change)
{
    return !change->new.mode && change->old.size;
}

bool hutch__changes_may_have_renames(const struct hutch__changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        if (deletes_content(&changes->items[i]))
            return true;
    return false;
}

/* Sorts by volume, type and hash, so that the halves of a rename compare as equal. Each change is
 * either an addition, whose new side is compared, or a deletion, whose old side is. */
static int compare_content(const struct hutch__change *one, const struct hutch__change *other)
{
    const struct hutch__side *one_side = one->new.mode ? &one->new : &one->old;
    const struct hutch__side *other_side = other->new.mode ? &other->new : &other->old;
    if (one->volume != other->volume)
        return one->volume < other->volume ? -1 : 1;
    int by_type = (int)(one_side->mode & S_IFMT) - (int)(other_side->mode & S_IFMT);
    return by_type ? by_type : strcmp(one_side->hash.text, other_side->hash.text);
}

/* Changes of equal content stay in the order of their list. */
static int compare_rename_candidates(const void *one_item, const void *other_item)
{
    const struct hutch__change *one = *(const struct hutch__change *const *)one_item;
    const struct hutch__change *other = *(const struct hutch__change *const *)other_item;
    int comparison = compare_content(one, other);
    if (comparison != 0 || one == other)
        return comparison;
    return one < other ? -1 : 1;
}

int hutch__changes_find_renames(struct hutch__changes *changes, hutch_error **err)
{
    if (!hutch__changes_may_have_renames(changes))
        return 0;
    const size_t item_size = sizeof(struct hutch__change *);
    HUTCH_AUTO_FREE struct hutch__change **added = calloc(changes->count, item_size);
    HUTCH_AUTO_FREE struct hutch__change **deleted = calloc(changes->count, item_size);
    if (!added || !deleted)
        return hutch__fail_memory(err);
    size_t added_count = 0;
    size_t deleted_count = 0;
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        if (deletes_content(change))
            deleted[deleted_count++] = change;
        else if (!change->old.mode)
            added[added_count++] = change;
    }
    qsort(added, added_count, item_size, compare_rename_candidates);
    qsort(deleted, deleted_count, item_size, compare_rename_candidates);

    size_t next_added = 0;
    size_t next_deleted = 0;
    while (next_added < added_count && next_deleted < deleted_count) {
        int comparison = compare_content(added[next_added], deleted[next_deleted]);
        if (comparison == 0) {
            added[next_added]->rename_partner = deleted[next_deleted];
            deleted[next_deleted]->rename_partner = added[next_added];
        }
        if (comparison <= 0)
            next_added++;
        if (comparison >= 0)
            next_deleted++;
    }
    return 0;
}

static void hash_with_nul(SHA2_CTX *hash, const char *text)
{
    SHA256Update(hash, (const uint8_t *)text, strlen(text) + 1);
}

struct hutch__hex hutch__changes_digest(const struct hutch__changes *changes)
{
    SHA2_CTX hash;
    SHA256Init(&hash);
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        char sides[2 * (sizeof("37777777777 ") + sizeof(struct hutch__hex))];
        snprintf(sides, sizeof(sides), "%o %s %o %s", change->old.mode, change->old.hash.text,
                 change->new.mode, change->new.hash.text);
        hash_with_nul(&hash, change->volume->target.text);
        hash_with_nul(&hash, change->path);
        hash_with_nul(&hash, sides);
    }
    struct hutch__hex digest;
    SHA256End(&hash, digest.text);
    return digest;
}
