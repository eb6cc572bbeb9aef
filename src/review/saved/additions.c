#include "review/saved/additions.h"

#include <fcntl.h>

#include "base/array.h"
#include "base/cancel.h"
#include "review/clone/file_copy.h"
#include "review/directory.h"
#include "review/saved/git_objects.h"
#include "review/workers.h"

enum { FILES_PER_TURN = 128 };

struct additions {
    const struct hutch__volume *volume;
    const struct hutch__saved_volume *saved;
    struct {
        struct addition {
            size_t offset; /* in the saved changes */
            bool is_copied;
        } * items;
        size_t count;
        size_t capacity;
    } files;
};

static void additions_clear(struct additions *additions)
{
    free(additions->files.items);
}

static void make_directory(struct hutch__cursor *clone, const char *path)
{
    const char *name;
    int parent = hutch__cursor_parent(clone, path, &name);
    struct stat owner;
    if (parent >= 0 && fstat(parent, &owner) == 0 && mkdirat(parent, name, 0700) == 0 &&
        !hutch__set_owner(parent, name, &owner))
        unlinkat(parent, name, AT_REMOVEDIR);
}

static bool copy_file(const struct hutch__review *store, struct hutch__cursor *clone,
                      const struct hutch__entry *change)
{
    struct stat status;
    HUTCH_AUTO_CLOSE int from = hutch__open_file(store->objects, change->side.hash.text, &status);
    struct hutch__file_copy copy = { .from = from, .status = &status, .cancel = store->cancel };
    copy.directory = hutch__cursor_parent(clone, change->path, &copy.name);
    struct stat owner;
    if (from < 0 || (uint64_t)status.st_size != change->side.size || copy.directory < 0 ||
        fstat(copy.directory, &owner) < 0)
        return false;
    HUTCH_AUTO_CLOSE int to = hutch__file_copy(&copy);
    return to >= 0 && hutch__set_owner(copy.directory, copy.name, &owner) &&
           fchmod(to, change->side.mode & 0777) == 0 &&
           hutch__file_set_time(to, hutch__saved_time(change));
}

static bool copy_files(void *context, size_t first, size_t end)
{
    const struct additions *additions = context;
    const struct hutch__saved_volume *saved = additions->saved;
    HUTCH_AUTO_CURSOR(clone, additions->volume->clone);
    for (size_t i = first; i < end; i++) {
        struct addition *file = &additions->files.items[i];
        struct hutch__entry change;
        hutch__entries_read(&saved->changes, file->offset, &change);
        file->is_copied = copy_file(&saved->store, &clone, &change);
    }
    return !hutch_cancel_triggered(saved->store.cancel);
}

static bool has_file(struct hutch__cursor *clone, const struct hutch__entry *entry)
{
    const char *name;
    int parent = hutch__cursor_parent(clone, entry->path, &name);
    struct stat status;
    return parent >= 0 && hutch__stat_entry(parent, name, &status) && S_ISREG(status.st_mode) &&
           (uint64_t)status.st_size == entry->side.size;
}

/* Makes the directories, and divides the changes between `additions` and `rest`. */
static int prepare(struct additions *additions, struct hutch__entry_list *rest, hutch_error **err)
{
    const struct hutch__saved_volume *saved = additions->saved;
    HUTCH_AUTO_CURSOR(clone, additions->volume->clone);
    HUTCH_AUTO_BUF struct hutch__buf tree = { 0 };
    for (size_t offset = 0, next; offset < saved->changes.size; offset = next) {
        struct hutch__entry change;
        next = hutch__entries_read(&saved->changes, offset, &change);
        if (!hutch__path_is_plain(change.path))
            return hutch__saved_fail_damaged(saved->directory, err);
        enum hutch__path_kind kind;
        HUTCH_TRY(hutch__classify_path(additions->volume, &change, &tree, &kind, err));
        if (hutch__is_immutable_object(&change, kind) && has_file(&clone, &change))
            continue;
        if (S_ISDIR(change.side.mode))
            make_directory(&clone, change.path);
        if (kind == HUTCH_PATH_REVIEWED || !S_ISREG(change.side.mode)) {
            HUTCH_TRY(hutch__entry_list_add(rest, change, err));
            continue;
        }
        if (!HUTCH_MAKE_ROOM(&additions->files))
            return hutch__fail_memory(err);
        additions->files.items[additions->files.count++] = (struct addition){ .offset = offset };
    }
    return 0;
}

int hutch__additions_copy(const struct hutch__volume *volume,
                          const struct hutch__saved_volume *saved, struct hutch__entry_list *rest,
                          hutch_error **err)
{
    HUTCH_CLEANUP(additions_clear)
    struct additions additions = { .volume = volume, .saved = saved };
    HUTCH_TRY(prepare(&additions, rest, err));
    struct hutch__parallel_work work = { .item_count = additions.files.count,
                                         .items_per_turn = FILES_PER_TURN,
                                         .do_items = copy_files,
                                         .context = &additions };
    hutch__work_in_parallel(&work);
    HUTCH_TRY(hutch__cancel_check(saved->store.cancel, err));
    for (size_t i = 0; i < additions.files.count; i++) {
        if (additions.files.items[i].is_copied)
            continue;
        struct hutch__entry change;
        hutch__entries_read(&saved->changes, additions.files.items[i].offset, &change);
        HUTCH_TRY(hutch__entry_list_add(rest, change, err));
    }
    return 0;
}
