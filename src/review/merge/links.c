#include "review/merge/links.h"

#include <string.h>

#include "base/cancel.h"

/* A file of the project that has several names, at least one of which is changed. */
struct linked_file {
    dev_t device;
    unsigned long long inode;
    size_t first_write; /* the index of the first write to one of its names */
    size_t changed_count;
    bool do_writes_agree;              /* all its changed names get the same content and mode */
    struct hutch__buf unchanged_names; /* each ends with a NUL */
    size_t unchanged_count;
    bool stays_linked;
};

struct search {
    struct hutch__writes *writes;
    size_t first; /* the writes from here on are those of `volume` */
    const struct hutch__volume *volume;
    struct linked_file *files; /* sorted by device and inode */
    size_t file_count;
    struct hutch__buf path; /* of the current entry */
};

static void search_clear(struct search *search)
{
    for (size_t i = 0; i < search->file_count; i++)
        hutch__buf_clear(&search->files[i].unchanged_names);
    free(search->files);
    hutch__buf_clear(&search->path);
}

static bool has_other_names(const struct hutch__write *write)
{
    return S_ISREG(write->old.mode) && write->stamp.links > 1;
}

static int compare_files(const void *one_item, const void *other_item)
{
    const struct linked_file *one = one_item;
    const struct linked_file *other = other_item;
    if (one->device != other->device)
        return one->device < other->device ? -1 : 1;
    if (one->inode != other->inode)
        return one->inode < other->inode ? -1 : 1;
    return 0;
}

static struct linked_file *find_file(const struct search *search, dev_t device,
                                     unsigned long long inode)
{
    struct linked_file key = { .device = device, .inode = inode };
    return bsearch(&key, search->files, search->file_count, sizeof(key), compare_files);
}

/* Returns NULL if the write is not to a file with several names. */
static struct linked_file *file_of_write(const struct search *search,
                                         const struct hutch__write *write)
{
    return has_other_names(write) ? find_file(search, write->device, write->stamp.inode) : NULL;
}

static int list_files(struct search *search, hutch_error **err)
{
    const struct hutch__writes *writes = search->writes;
    struct linked_file *files = calloc(writes->count - search->first, sizeof(*files));
    if (!files)
        return hutch__fail_memory(err);
    size_t count = 0;
    for (size_t i = search->first; i < writes->count; i++) {
        const struct hutch__write *write = &writes->items[i];
        if (has_other_names(write))
            files[count++] =
                (struct linked_file){ .device = write->device, .inode = write->stamp.inode };
    }
    qsort(files, count, sizeof(*files), compare_files);
    /* Remove duplicates: a file was listed once for each of its changed names. */
    search->files = files;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_files(&files[i], &files[search->file_count - 1]) != 0)
            files[search->file_count++] = files[i];
    return 0;
}

static void compare_changed_names(const struct search *search)
{
    const struct hutch__writes *writes = search->writes;
    for (size_t i = search->first; i < writes->count; i++) {
        const struct hutch__write *write = &writes->items[i];
        struct linked_file *file = file_of_write(search, write);
        if (!file)
            continue;
        if (!file->changed_count) {
            file->first_write = i;
            file->do_writes_agree = true;
        }
        file->changed_count++;
        const struct hutch__side *first = &writes->items[file->first_write].new;
        if (!S_ISREG(write->new.mode) || write->new.mode != first->mode ||
            strcmp(write->new.hash.text, first->hash.text) != 0 || hutch__is_under_git(write->path))
            file->do_writes_agree = false;
    }
}

static int note_if_unchanged_name(struct search *search, const struct stat *status,
                                  hutch_error **err)
{
    struct linked_file *file = find_file(search, status->st_dev, status->st_ino);
    if (!file)
        return 0;
    const char *path = hutch__buf_text(&search->path);
    const struct hutch__write *write =
        hutch__writes_find(search->writes, search->first, search->writes->count, path);
    if (write && file_of_write(search, write) == file)
        return 0;
    hutch__buf_append(&file->unchanged_names, path, strlen(path) + 1);
    file->unchanged_count++;
    return file->unchanged_names.failed ? hutch__fail_memory(err) : 0;
}

/* Walks the project for unchanged hard links of the changed files. A link in a directory that
 * cannot be read is missed, and so counts as lying outside the project. */
/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int find_unchanged_names(struct search *search, int directory, unsigned depth,
                                hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(search->volume->review->cancel, err));
    HUTCH_AUTO_NAMES(names);
    hutch__names_read(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        struct stat status;
        if (hutch__is_under_git(name) || !hutch__stat_entry(directory, name, &status))
            continue;
        size_t length = hutch__path_push(&search->path, name);
        if (search->path.failed)
            return hutch__fail_memory(err);
        HUTCH_TRY(note_if_unchanged_name(search, &status, err));
        if (S_ISDIR(status.st_mode) && depth < HUTCH_REVIEW_DEPTH_MAX &&
            !hutch__is_mount_point(directory, name)) {
            HUTCH_AUTO_CLOSE int child = hutch__open_directory(directory, name);
            HUTCH_TRY(find_unchanged_names(search, child, depth + 1, err));
        }
        hutch__path_pop(&search->path, length);
    }
    return 0;
}

static bool is_unchanged_in_sandbox(const struct hutch__volume *volume, const char *path)
{
    HUTCH_AUTO_CURSOR(cursor, volume->clone);
    struct hutch__found found;
    struct hutch__side side;
    return hutch__look_at(volume, &cursor, HUTCH_READ_NOTHING, path, &found, &side, NULL) == 0 &&
           side.mode && hutch__sides_equal(&side, &found.base.side);
}

static bool can_stay_linked(const struct search *search, const struct linked_file *file)
{
    unsigned long long name_count = search->writes->items[file->first_write].stamp.links;
    if (!file->do_writes_agree || file->changed_count + file->unchanged_count != name_count)
        return false;
    const char *name = hutch__buf_text(&file->unchanged_names);
    for (size_t i = 0; i < file->unchanged_count; i++) {
        if (!is_unchanged_in_sandbox(search->volume, name))
            return false;
        name += strlen(name) + 1;
    }
    return true;
}

static int append_unchanged_names(struct hutch__writes *writes, const struct linked_file *file,
                                  hutch_error **err)
{
    struct hutch__write link = writes->items[file->first_write];
    link.links = HUTCH_LINKS_ALREADY_WRITTEN;
    link.is_other_name = true;
    link.origin = NULL;
    link.text = (struct hutch__buf){ 0 };
    link.has_text = false;
    const char *name = hutch__buf_text(&file->unchanged_names);
    for (size_t i = 0; i < file->unchanged_count; i++) {
        HUTCH_TRY(hutch__writes_append(writes, link, name, err));
        name += strlen(name) + 1;
    }
    return 0;
}

static int resolve_write(const struct search *search, size_t index, hutch_error **err)
{
    struct hutch__write *write = &search->writes->items[index];
    struct linked_file *file = file_of_write(search, write);
    if (!file)
        return 0;
    if (index == file->first_write)
        file->stays_linked = can_stay_linked(search, file);
    if (!file->stays_linked) {
        write->links = HUTCH_LINKS_SPLIT;
        return 0;
    }
    if (index != file->first_write) {
        write->links = HUTCH_LINKS_ALREADY_WRITTEN;
        return 0;
    }
    write->links = HUTCH_LINKS_KEPT;
    return append_unchanged_names(search->writes, file, err);
}

static bool rewrites_a_linked_file(const struct hutch__writes *writes, size_t first)
{
    for (size_t i = first; i < writes->count; i++)
        if (has_other_names(&writes->items[i]) && S_ISREG(writes->items[i].new.mode))
            return true;
    return false;
}

int hutch__links_resolve(struct hutch__writes *writes, size_t first, hutch_error **err)
{
    /* Finding the other names takes a walk of the whole project, which most reviews can skip. */
    if (!rewrites_a_linked_file(writes, first))
        return 0;
    HUTCH_CLEANUP(search_clear)
    struct search search = { .writes = writes,
                             .first = first,
                             .volume = writes->items[first].volume };
    HUTCH_TRY(list_files(&search, err));
    compare_changed_names(&search);
    HUTCH_TRY(find_unchanged_names(&search, search.volume->project, 0, err));
    size_t scanned_count = writes->count;
    for (size_t i = first; i < scanned_count; i++)
        HUTCH_TRY(resolve_write(&search, i, err));
    return 0;
}
