#include "review/merge/writes.h"

#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/fd.h"
#include "review/store/objects.h"

static void write_clear(struct hutch__write *write)
{
    free(write->path);
    hutch__buf_clear(&write->text);
}

void hutch__writes_clear(struct hutch__writes *writes)
{
    for (size_t i = 0; i < writes->count; i++)
        write_clear(&writes->items[i]);
    free(writes->items);
    free(writes->blocked_path);
    *writes = (struct hutch__writes){ 0 };
}

int hutch__writes_append(struct hutch__writes *writes, struct hutch__write write, const char *path,
                         hutch_error **err)
{
    write.path = strdup(path);
    if (!write.path || !HUTCH_MAKE_ROOM(writes)) {
        write_clear(&write);
        return hutch__fail_memory(err);
    }
    writes->items[writes->count++] = write;
    return 0;
}

struct hutch__write_range hutch__writes_of_volume(const struct hutch__writes *writes,
                                                  const struct hutch__volume *volume)
{
    struct hutch__write_range range = { 0 };
    while (range.first < writes->count && writes->items[range.first].volume != volume)
        range.first++;
    range.end = range.first;
    while (range.end < writes->count && writes->items[range.end].volume == volume &&
           !writes->items[range.end].is_other_name)
        range.end++;
    return range;
}

static int compare_path_with_write(const void *path, const void *write)
{
    return hutch__compare_in_walk_order(path, ((const struct hutch__write *)write)->path);
}

struct hutch__write *hutch__writes_find(const struct hutch__writes *writes, size_t first,
                                        size_t end, const char *path)
{
    if (first == end)
        return NULL;
    return bsearch(path, &writes->items[first], end - first, sizeof(*writes->items),
                   compare_path_with_write);
}

bool hutch__write_read_content(struct hutch__write *write, struct hutch__buf *text, int copy_fd)
{
    if (write->has_text)
        return hutch__write_all(copy_fd, hutch__buf_text(&write->text), write->text.length) == 0;
    struct hutch__version version = { .volume = write->volume,
                                      .side = &write->new,
                                      .tree = write->content_tree,
                                      .path =
                                          write->content_path ? write->content_path : write->path };
    return hutch__version_read(&version, text, copy_fd);
}

struct completion {
    struct hutch__writes *writes;
    size_t first;
    size_t sorted_end; /* the writes from `first` to here are in walk order */
    struct hutch__volume *volume;
    enum hutch__tree tree;
    struct hutch__cursor cursor;
    struct hutch__buf made_parent; /* the last directory that is known to be there in the end */
};

static void completion_clear(struct completion *completion)
{
    hutch__cursor_clear(&completion->cursor);
    hutch__buf_clear(&completion->made_parent);
}

static int compare_writes(const void *one, const void *other)
{
    return compare_path_with_write(((const struct hutch__write *)one)->path, other);
}

static void drop_skipped_and_sort(struct completion *completion)
{
    struct hutch__writes *writes = completion->writes;
    size_t kept = completion->first;
    for (size_t i = completion->first; i < writes->count; i++) {
        struct hutch__write *write = &writes->items[i];
        /* The two halves of a rename are written together or not at all. */
        if (write->is_skipped || (write->origin && write->origin->is_unmerged))
            write_clear(write);
        else
            writes->items[kept++] = *write;
    }
    writes->count = kept;
    qsort(&writes->items[completion->first], kept - completion->first, sizeof(*writes->items),
          compare_writes);
    completion->sorted_end = kept;
}

static int block(struct hutch__writes *writes, struct hutch__write *write, hutch_error **err)
{
    write->is_skipped = true;
    struct hutch__change *origin = write->origin;
    if (origin) {
        origin->conflicts = true;
        origin->is_unmerged = true;
        if (origin->rename_partner)
            origin->rename_partner->is_unmerged = true;
    }
    if (!writes->blocked_path)
        writes->blocked_path = strdup(write->path);
    return writes->blocked_path ? 0 : hutch__fail_memory(err);
}

/* A directory that is made again gets the mode that it has in the other tree. */
static mode_t mode_for_parent(const struct completion *completion, const char *path)
{
    const char *name;
    int root = hutch__volume_root(completion->volume, hutch__other_tree(completion->tree));
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(root, path, &name);
    struct stat status;
    hutch__stat_entry(parent, name, &status);
    return S_IFDIR | (S_ISDIR(status.st_mode) ? status.st_mode & 0777 : 0755);
}

/* Sets *is_possible to false if something else than a directory stays at `path`. */
static int ensure_directory(struct completion *completion, const char *path, bool *is_possible,
                            hutch_error **err)
{
    const struct hutch__write *planned =
        hutch__writes_find(completion->writes, completion->first, completion->sorted_end, path);
    struct hutch__found found;
    if (planned && planned->new.mode) {
        *is_possible = S_ISDIR(planned->new.mode) && !planned->is_skipped;
        return 0;
    }
    if (!hutch__find(completion->volume, &completion->cursor, path, &found))
        return hutch__fail_to_read(path, err);
    *is_possible = !found.status.st_mode || S_ISDIR(found.status.st_mode);
    if (found.status.st_mode)
        return 0;
    struct hutch__write parent = { .volume = completion->volume,
                                   .new = { .mode = mode_for_parent(completion, path) } };
    return hutch__writes_append(completion->writes, parent, path, err);
}

static int add_parents(struct completion *completion, size_t index, hutch_error **err)
{
    const char *path = completion->writes->items[index].path;
    struct hutch__buf *made = &completion->made_parent;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        size_t length = (size_t)(slash - path);
        /* The writes below one directory are neighbours, so none is made twice. */
        if (made->length >= length && memcmp(hutch__buf_text(made), path, length) == 0 &&
            (made->length == length || hutch__buf_text(made)[length] == '/'))
            continue;
        HUTCH_AUTO_FREE char *parent = strndup(path, length);
        if (!parent)
            return hutch__fail_memory(err);
        bool is_possible = false;
        HUTCH_TRY(ensure_directory(completion, parent, &is_possible, err));
        if (!is_possible)
            return block(completion->writes, &completion->writes->items[index], err);
        hutch__path_pop(made, 0);
        hutch__path_push(made, parent);
        if (made->failed)
            return hutch__fail_memory(err);
    }
    return 0;
}

/* Gives whether the writes delete all that the directory at `index` holds, and add nothing. */
static int will_be_empty(struct completion *completion, size_t index, bool *out, hutch_error **err)
{
    const struct hutch__writes *writes = completion->writes;
    const char *path = writes->items[index].path;
    const char *name;
    int parent = hutch__cursor_parent(&completion->cursor, path, &name);
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(parent, name);
    HUTCH_AUTO_NAMES(names);
    *out = directory >= 0 && hutch__names_read(directory, &names) &&
           !hutch__is_mount_point(parent, name);
    if (!*out && errno == ENOMEM)
        return hutch__fail_memory(err);
    for (size_t i = index + 1;
         *out && i < writes->count && hutch__path_within(writes->items[i].path, path); i++)
        *out = writes->items[i].is_skipped || !writes->items[i].new.mode;
    HUTCH_AUTO_BUF struct hutch__buf child = { 0 };
    hutch__path_push(&child, path);
    for (size_t i = 0; *out && i < names.count; i++) {
        size_t length = hutch__path_push(&child, names.items[i]);
        if (child.failed)
            return hutch__fail_memory(err);
        const struct hutch__write *write =
            hutch__writes_find(writes, completion->first, writes->count, child.data);
        hutch__path_pop(&child, length);
        if (write) {
            *out = !write->is_skipped;
            continue;
        }
        /* A checkout deletes the sandbox's special files with their directory. */
        struct stat status;
        *out = completion->tree == HUTCH_IN_CLONE &&
               hutch__stat_entry(directory, names.items[i], &status) &&
               !hutch__side_of(&status).mode;
    }
    return 0;
}

static int keep_used_directories(struct completion *completion, hutch_error **err)
{
    struct hutch__writes *writes = completion->writes;
    for (size_t left = writes->count; left > completion->first; left--) {
        struct hutch__write *write = &writes->items[left - 1];
        if (!S_ISDIR(write->old.mode) || S_ISDIR(write->new.mode))
            continue;
        bool is_empty = false;
        HUTCH_TRY(will_be_empty(completion, left - 1, &is_empty, err));
        if (!is_empty && write->new.mode)
            HUTCH_TRY(block(writes, write, err));
        write->is_skipped = !is_empty;
    }
    return 0;
}

/* Some file systems give each spelling of a name an inode number of its own. */
static bool deletes_twin(const struct completion *completion, const struct hutch__write *twin)
{
    for (size_t i = completion->first; i < completion->writes->count; i++) {
        const struct hutch__write *write = &completion->writes->items[i];
        if (!write->new.mode && !write->is_skipped &&
            (write->inode == twin->twin_inode || strcasecmp(write->path, twin->path) == 0))
            return true;
    }
    return false;
}

static int block_twins(const struct completion *completion, hutch_error **err)
{
    struct hutch__writes *writes = completion->writes;
    for (size_t i = completion->first; i < writes->count; i++) {
        const struct hutch__write *twin = &writes->items[i];
        if (!twin->twin_inode || deletes_twin(completion, twin))
            continue;
        for (size_t k = i;
             k < writes->count && hutch__path_within(writes->items[k].path, twin->path); k++)
            HUTCH_TRY(block(writes, &writes->items[k], err));
    }
    return 0;
}

int hutch__writes_complete(struct hutch__writes *writes, size_t first, enum hutch__tree tree,
                           hutch_error **err)
{
    if (first == writes->count)
        return 0;
    struct hutch__volume *volume = writes->items[first].volume;
    HUTCH_CLEANUP(completion_clear)
    struct completion completion = {
        .writes = writes,
        .first = first,
        .volume = volume,
        .tree = tree,
        .cursor = { .root = hutch__volume_root(volume, tree), .parent = -1 },
    };
    drop_skipped_and_sort(&completion);
    for (size_t i = first; i < completion.sorted_end; i++)
        if (writes->items[i].new.mode)
            HUTCH_TRY(add_parents(&completion, i, err));
    drop_skipped_and_sort(&completion);
    HUTCH_TRY(keep_used_directories(&completion, err));
    HUTCH_TRY(block_twins(&completion, err));
    drop_skipped_and_sort(&completion);
    /* A blocked rename has taken back a deletion, so its directory may be in use after all. */
    if (writes->blocked_path)
        HUTCH_TRY(keep_used_directories(&completion, err));
    drop_skipped_and_sort(&completion);
    return 0;
}
