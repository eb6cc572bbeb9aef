/* One thread walks the project and makes the directories. Several threads then copy the files,
 * which is most of the work. */
#include "review/clone/copy.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

#include "base/array.h"
#include "base/cancel.h"
#include "base/file.h"
#include "review/clone/file_copy.h"
#include "review/git/worktree.h"
#include "review/scan/scan.h"
#include "review/scan/stamp.h"
#include "review/store/deltas.h"
#include "review/store/objects.h"
#include "review/workers.h"

/* Threads that create files in one directory wait for each other, so each takes a long run. */
enum { ITEMS_PER_TURN = 128 };

struct item {
    struct hutch__entry entry; /* its mode is 0 if the file could not be read */
    bool is_reviewed;
};

struct copier {
    struct hutch__volume *volume;
    struct {
        struct item *items; /* in walk order */
        size_t count;
        size_t capacity;
    } list;
    struct hutch__buf path; /* of the walk's current entry */
    /* The first failure of any thread. `failed_item` is set by the thread that sets `failure`. */
    atomic_int failure;
    size_t failed_item;
};

static void copier_clear(struct copier *copier)
{
    for (size_t i = 0; i < copier->list.count; i++)
        free((char *)copier->list.items[i].entry.path);
    free(copier->list.items);
    hutch__buf_clear(&copier->path);
}

static int fail_to_copy(const struct hutch__volume *volume, const char *path, hutch_error **err)
{
    if (errno == ECANCELED || errno == ENOMEM)
        return hutch__fail_to_read(path, err);
    if (errno == ENOSPC || errno == EDQUOT)
        return hutch__fail(err, HUTCH_ENO_SPACE,
                           "the disk of HUTCH_HOME has no room for a copy of '%s'; free some, or "
                           "put a volume or a tmpfs over the project's largest directories, which "
                           "are then not copied",
                           volume->project_path);
    if (errno == EEXIST)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "'%s/%.300s' differs from another name only in case, which the file "
                           "system of HUTCH_HOME ignores; put HUTCH_HOME on one that does not",
                           volume->project_path, path);
    return hutch__fail_errno(err, "cannot copy '%s/%.300s' for the sandbox", volume->project_path,
                             path);
}

/* Two descriptors of one directory. */
struct level {
    int in_project;
    int in_clone;
    bool is_reviewed;
    unsigned depth;
};

static int list_directory(struct copier *copier, const struct level *level, hutch_error **err);

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int list_entry(struct copier *copier, const struct level *level, const char *name,
                      hutch_error **err)
{
    const struct hutch__volume *volume = copier->volume;
    const char *path = copier->path.data;
    struct stat status;
    hutch__stat_entry(level->in_project, name, &status);
    struct item item = { .entry.side = hutch__side_of(&status) };
    if (!item.entry.side.mode || hutch__volume_hides(volume, path) || hutch__is_transient(path))
        return 0;
    enum hutch__verdict verdict = HUTCH_VERDICT_IGNORED;
    if (level->is_reviewed && !hutch__is_under_git(name))
        HUTCH_TRY(hutch__rules_judge(volume->rules, path, S_ISDIR(status.st_mode), &verdict, err));
    item.is_reviewed = verdict == HUTCH_VERDICT_REVIEWED;
    if (!HUTCH_MAKE_ROOM(&copier->list))
        return hutch__fail_memory(err);
    item.entry.path = strdup(path);
    if (!item.entry.path)
        return hutch__fail_memory(err);
    copier->list.items[copier->list.count++] = item;
    if (!S_ISDIR(status.st_mode))
        return 0;

    if (level->depth + 1 >= HUTCH_REVIEW_DEPTH_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "'%s/%.200s...' is 200 directories deep, which is too deep for a review "
                           "volume; put a tmpfs over it",
                           volume->project_path, path);
    if (mkdirat(level->in_clone, name, 0700) < 0 ||
        !hutch__set_owner(level->in_clone, name, &status))
        return fail_to_copy(volume, path, err);
    /* A mount, or a directory that the caller cannot read, is shown empty. */
    if (hutch__is_mount_point(level->in_project, name))
        return 0;
    HUTCH_AUTO_CLOSE int in_project = hutch__open_directory(level->in_project, name);
    if (in_project < 0 && (errno == EACCES || hutch__errno_means_changed()))
        return 0;
    HUTCH_AUTO_CLOSE int in_clone = hutch__open_directory(level->in_clone, name);
    if (in_project < 0 || in_clone < 0)
        return fail_to_copy(volume, path, err);
    struct level child = { .in_project = in_project,
                           .in_clone = in_clone,
                           .is_reviewed = item.is_reviewed,
                           .depth = level->depth + 1 };
    return list_directory(copier, &child, err);
}

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int list_directory(struct copier *copier, const struct level *level, hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(copier->volume->review->cancel, err));
    HUTCH_AUTO_NAMES(names);
    if (!hutch__names_read(level->in_project, &names) && errno != EACCES && errno != ENOENT)
        return fail_to_copy(copier->volume, hutch__buf_text(&copier->path), err);
    for (size_t i = 0; i < names.count; i++) {
        size_t length = hutch__path_push(&copier->path, names.items[i]);
        if (copier->path.failed)
            return hutch__fail_memory(err);
        HUTCH_TRY(list_entry(copier, level, names.items[i], err));
        hutch__path_pop(&copier->path, length);
    }
    return 0;
}

/* The functions from here to copy_items() return false and set errno if they fail. */

/* Gives the original's status from before it was read. */
static bool copy_content(const struct hutch__review *review, int from_parent, int to_parent,
                         const char *name, mode_t mode, struct stat *original)
{
    if (S_ISLNK(mode))
        return fstatat(from_parent, name, original, AT_SYMLINK_NOFOLLOW) == 0 &&
               hutch__link_copy(from_parent, name, to_parent, name) &&
               hutch__set_owner(to_parent, name, original) &&
               utimensat(to_parent, name,
                         (const struct timespec[]){ original->st_atim, original->st_mtim },
                         AT_SYMLINK_NOFOLLOW) == 0;
    HUTCH_AUTO_CLOSE int from = hutch__open_file(from_parent, name, original);
    if (from < 0)
        return false;
    struct hutch__file_copy copy = { .from = from,
                                     .status = original,
                                     .directory = to_parent,
                                     .name = name,
                                     .cancel = review->cancel };
    HUTCH_AUTO_CLOSE int to = hutch__file_copy(&copy);
    return to >= 0 && hutch__set_owner(to_parent, name, original) &&
           fchmod(to, original->st_mode & 0777) == 0 &&
           futimens(to, (const struct timespec[]){ original->st_atim, original->st_mtim }) == 0;
}

static bool copy_item(const struct hutch__review *review, struct item *item,
                      struct hutch__cursor *project, struct hutch__cursor *clone)
{
    struct hutch__entry *entry = &item->entry;
    const char *name;
    int to = hutch__cursor_parent(clone, entry->path, &name);
    if (to < 0)
        return false;
    int from = hutch__cursor_parent(project, entry->path, &name);
    struct stat original;
    if (from < 0 || !copy_content(review, from, to, name, entry->side.mode, &original)) {
        entry->side.mode = 0;
        return errno == EACCES || hutch__errno_means_changed();
    }
    entry->stamps[HUTCH_IN_PROJECT] = hutch__short_stamp(&original);
    struct stat copied;
    if (fstatat(to, name, &copied, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    entry->side = hutch__side_of(&copied);
    entry->stamps[HUTCH_IN_CLONE] = hutch__short_stamp(&copied);
    /* The copy is read, and not the original, which the host may be changing. */
    if (item->is_reviewed && entry->side.size <= HUTCH_STORED_MAX)
        return hutch__object_store_initial(review, to, name, &entry->side) || errno == EACCES;
    struct hutch__read_request request = {
        .directory = to, .name = name, .cancel = review->cancel, .copy_fd = -1
    };
    return entry->stamps[HUTCH_IN_PROJECT] || hutch__side_read(&entry->side, &request) ||
           errno == EACCES;
}

static bool copy_items(void *context, size_t first, size_t end)
{
    struct copier *copier = context;
    const struct hutch__review *review = copier->volume->review;
    HUTCH_AUTO_CURSOR(project, copier->volume->project);
    HUTCH_AUTO_CURSOR(clone, copier->volume->clone);
    for (size_t i = first; i < end; i++) {
        struct item *item = &copier->list.items[i];
        if (hutch_cancel_triggered(review->cancel))
            errno = ECANCELED;
        else if (S_ISDIR(item->entry.side.mode) || copy_item(review, item, &project, &clone))
            continue;
        int none = 0;
        if (atomic_compare_exchange_strong(&copier->failure, &none, errno))
            copier->failed_item = i;
        return false;
    }
    return true;
}

static int copy_files(struct copier *copier, hutch_error **err)
{
    struct hutch__parallel_work work = { .item_count = copier->list.count,
                                         .items_per_turn = ITEMS_PER_TURN,
                                         .do_items = copy_items,
                                         .context = copier };
    hutch__work_in_parallel(&work);
    errno = atomic_load(&copier->failure);
    if (!errno)
        return 0;
    return fail_to_copy(copier->volume, copier->list.items[copier->failed_item].entry.path, err);
}

/* If the engine made a mount point, it would belong to the engine's user. A directory on the way to
 * it that the project lacks goes into the view, so that it is no step. */
static int make_mount_point(const struct hutch__volume *volume,
                            const struct hutch__mount_point *point, struct hutch__entry_list *view,
                            hutch_error **err)
{
    HUTCH_AUTO_FREE char *path = strdup(point->path);
    if (!path)
        return hutch__fail_memory(err);
    for (char *end = path; *end;) {
        end += 1 + strcspn(end + 1, "/");
        char separator = *end;
        *end = '\0';
        const char *name;
        HUTCH_AUTO_CLOSE int parent = hutch__open_parent(volume->clone, path, &name);
        struct stat owner;
        /* What is in the way is left for the engine to report. */
        if (parent < 0 || fstat(parent, &owner) < 0)
            return 0;
        HUTCH_AUTO_CLOSE int file = -1;
        if (!separator && point->is_file)
            file = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        bool is_new_directory = file < 0 && mkdirat(parent, name, 0755) == 0;
        if (file >= 0 || is_new_directory)
            hutch__set_owner(parent, name, &owner);
        struct hutch__entry entry = { .path = path, .side.mode = S_IFDIR | 0755 };
        if (is_new_directory && separator && fchmodat(parent, name, 0755, 0) == 0)
            HUTCH_TRY(hutch__entry_list_add(view, entry, err));
        *end = separator;
    }
    return 0;
}

/* Modes are set from the bottom up, since one may forbid entering its directory. */
static int set_directory_modes(const struct copier *copier, hutch_error **err)
{
    HUTCH_AUTO_CURSOR(cursor, copier->volume->clone);
    for (size_t left = copier->list.count; left > 0; left--) {
        const struct hutch__entry *entry = &copier->list.items[left - 1].entry;
        if (!S_ISDIR(entry->side.mode))
            continue;
        const char *name;
        int parent = hutch__cursor_parent(&cursor, entry->path, &name);
        if (parent < 0 || fchmodat(parent, name, entry->side.mode & 0777, 0) < 0)
            return fail_to_copy(copier->volume, entry->path, err);
    }
    return 0;
}

static int write_state(const struct hutch__volume *volume, const char *name,
                       const struct hutch__buf *text, hutch_error **err)
{
    if (text->failed)
        return hutch__fail_memory(err);
    return hutch__file_replace(hutch__volume_state_file(volume, name).text, hutch__buf_text(text),
                               text->length, 0600, err);
}

static int make_private_repository(const struct hutch__volume *volume, hutch_error **err)
{
    const struct hutch__buf empty = { 0 };
    HUTCH_TRY(write_state(volume, HUTCH_PRIVATE_REPOSITORY_NAME, &empty, err));
    struct hutch__repository repository = hutch__volume_repository(volume, "");
    return hutch__worktree_copy_repository(&repository, err);
}

static int finish_clone(const struct copier *copier, hutch_error **err)
{
    const struct hutch__volume *volume = copier->volume;
    HUTCH_AUTO_ENTRY_LIST(view);
    for (size_t i = 0; i < volume->mount_point_count; i++)
        HUTCH_TRY(make_mount_point(volume, &volume->mount_points[i], &view, err));
    if (volume->has_private_repository)
        HUTCH_TRY(make_private_repository(volume, err));
    HUTCH_TRY(set_directory_modes(copier, err));
    hutch__entry_list_sort(&view);
    const struct hutch__entries none = { 0 };
    HUTCH_TRY(hutch__entries_write(hutch__volume_state_file(volume, HUTCH_VIEW_NAME).text, &none,
                                   &view, err));
    HUTCH_AUTO_BUF struct hutch__buf base = { 0 };
    for (size_t i = 0; i < copier->list.count; i++)
        if (copier->list.items[i].entry.side.mode)
            hutch__entry_append_record(&base, &copier->list.items[i].entry);
    return write_state(volume, HUTCH_BASE_NAME, &base, err);
}

static int make_top(struct hutch__volume *volume, hutch_error **err)
{
    struct hutch__path files = hutch__volume_state_file(volume, HUTCH_CLONE_NAME);
    struct stat top;
    if (mkdir(volume->state_directory, 0700) < 0 || mkdir(files.text, 0700) < 0 ||
        fstat(volume->project, &top) < 0 || !hutch__set_owner(AT_FDCWD, files.text, &top) ||
        chmod(files.text, (top.st_mode & 0777) | S_IRWXU) < 0 ||
        symlink(volume->project_path,
                hutch__volume_state_file(volume, HUTCH_PROJECT_LINK_NAME).text) < 0)
        return fail_to_copy(volume, "", err);
    volume->clone = hutch__open_directory(AT_FDCWD, files.text);
    return volume->clone < 0 ? fail_to_copy(volume, "", err) : 0;
}

int hutch__clone_make(struct hutch__volume *volume, hutch_error **err)
{
    HUTCH_TRY(hutch__volume_open_project(volume, err));
    hutch__close(&volume->clone);
    /* These rules are made while there is no clone, whose index would only be half there. */
    HUTCH_TRY(hutch__volume_forget_rules(volume, err));
    HUTCH_TRY(make_top(volume, err));
    volume->has_private_repository =
        !hutch__volume_hides(volume, ".git") && hutch__worktree_is_linked(volume->project_path);
    HUTCH_CLEANUP(copier_clear) struct copier copier = { .volume = volume };
    struct level top = { .in_project = volume->project,
                         .in_clone = volume->clone,
                         .is_reviewed = true };
    HUTCH_TRY(list_directory(&copier, &top, err));
    HUTCH_TRY(copy_files(&copier, err));
    HUTCH_TRY(finish_clone(&copier, err));
    return hutch__volume_open(volume, err);
}

int hutch__base_mark_lost(struct hutch__volume *volume, const char *const *paths, size_t count,
                          hutch_error **err)
{
    HUTCH_AUTO_DELTAS(deltas);
    for (size_t i = 0; i < count; i++) {
        struct hutch__entry entry = { .path = paths[i], .side = HUTCH_LOST_SIDE };
        HUTCH_TRY(hutch__deltas_add_base(&deltas, volume, &entry, err));
    }
    return hutch__deltas_commit(volume->review, &deltas, err);
}
