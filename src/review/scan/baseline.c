#include "review/scan/baseline.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cancel.h"

#define BASELINE_FILE "baseline"

int hutch__baseline_open(struct hutch__baseline *baseline, const struct hutch__volume *volume,
                         hutch_error **err)
{
    struct hutch__path path = hutch__volume_state_file(volume, BASELINE_FILE);
    HUTCH_AUTO_CLOSE int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return hutch__fail_errno(err, "cannot read '%s'", path.text);
    size_t size = (size_t)status.st_size;
    char *records = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (records == MAP_FAILED)
        return hutch__fail_errno(err, "cannot read '%s'", path.text);
    *baseline = (struct hutch__baseline){ .records = records, .size = size };
    if (size && records[size - 1] != '\0')
        return hutch__fail(
            err, HUTCH_ESTATE,
            "'%s' is damaged; save the changes with `hutch cp`, and discard them all", path.text);
    return 0;
}

void hutch__baseline_clear(struct hutch__baseline *baseline)
{
    if (baseline->records)
        munmap(HUTCH_TAKE(baseline->records), baseline->size);
}

/* Parses the record's stamp into *stamp, and returns the record's path. */
static const char *read_record(char *record, struct hutch__stamp *stamp)
{
    unsigned long long *const fields[] = { &stamp->mode,  &stamp->inode,       &stamp->size,
                                           &stamp->links, &stamp->modified_ns, &stamp->changed_ns };
    for (size_t i = 0; i < HUTCH_COUNT(fields); i++)
        *fields[i] = strtoull(record, &record, 16);
    return *record == ' ' ? record + 1 : record;
}

struct hutch__stamp hutch__baseline_find(const struct hutch__baseline *baseline, const char *path)
{
    size_t low = 0;
    size_t high = baseline->size;
    while (low < high) {
        /* Records vary in length, so the search goes back to the start of the one that it hits. */
        size_t middle = low + (high - low) / 2;
        while (middle > low && baseline->records[middle - 1] != '\0')
            middle--;
        char *record = baseline->records + middle;
        struct hutch__stamp stamp;
        int comparison = hutch__compare_in_walk_order(path, read_record(record, &stamp));
        if (comparison == 0)
            return stamp;
        if (comparison < 0)
            high = middle;
        else
            low = middle + strlen(record) + 1;
    }
    return (struct hutch__stamp){ 0 };
}

/* A renewal merges the old records with a walk over the selected part of the project. */
struct renewal {
    const struct hutch__selection *selection;
    const hutch_cancel *cancel;
    FILE *file;
    dev_t project_device;
    struct hutch__buf path;
    struct hutch__baseline old;
    size_t old_offset; /* of the first old record that is neither copied nor skipped yet */
};

static void renewal_clear(struct renewal *renewal)
{
    if (renewal->file)
        fclose(renewal->file);
    hutch__buf_clear(&renewal->path);
    hutch__baseline_clear(&renewal->old);
}

/* Copies the old records that come before `path`, or all the rest if `path` is NULL. It skips the
 * record of `path` itself, and those that a selected tree covers. */
static void copy_old_records(struct renewal *renewal, const char *path)
{
    while (renewal->old_offset < renewal->old.size) {
        char *record = renewal->old.records + renewal->old_offset;
        struct hutch__stamp stamp;
        const char *old_path = read_record(record, &stamp);
        int comparison = path ? hutch__compare_in_walk_order(old_path, path) : -1;
        if (comparison > 0)
            return;
        if (comparison < 0 && !hutch__selection_covers(renewal->selection, old_path))
            fwrite(record, 1, strlen(record) + 1, renewal->file);
        renewal->old_offset += strlen(record) + 1;
    }
}

static void write_record(struct renewal *renewal, const char *path, const struct stat *status)
{
    copy_old_records(renewal, path);
    struct hutch__stamp stamp = hutch__stamp_of(status);
    fprintf(renewal->file, "%llx %llx %llx %llx %llx %llx %s%c", stamp.mode, stamp.inode,
            stamp.size, stamp.links, stamp.modified_ns, stamp.changed_ns, path, '\0');
}

/* An existing path that gets no record looks as if the host had added it later. That is a conflict,
 * so an apply never replaces or deletes it. This is right for what cannot be read, and for what
 * lies below a mount point, which the sandbox does not see. */
/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int record_directory(struct renewal *renewal, int directory, bool is_in_selected_tree,
                            unsigned depth, hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(renewal->cancel, err));
    HUTCH_AUTO_NAMES(names);
    hutch__names_read(directory, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        size_t length = hutch__path_push(&renewal->path, name);
        if (renewal->path.failed)
            return hutch__fail_memory(err);
        const char *path = hutch__buf_text(&renewal->path);
        enum hutch__selected selected = is_in_selected_tree
                                            ? HUTCH_SELECTED_TREE
                                            : hutch__selection_find(renewal->selection, path);
        struct stat status = { 0 };
        if (selected != HUTCH_SELECTED_NOT)
            hutch__stat_entry(directory, name, &status);
        if (selected == HUTCH_SELECTED_TREE || selected == HUTCH_SELECTED_STAMP)
            write_record(renewal, path, &status);
        if (S_ISDIR(status.st_mode) && status.st_dev == renewal->project_device &&
            !hutch__is_mount_point(directory, name) && depth < HUTCH_REVIEW_DEPTH_MAX) {
            HUTCH_AUTO_CLOSE int child = hutch__open_directory(directory, name);
            HUTCH_TRY(
                record_directory(renewal, child, selected == HUTCH_SELECTED_TREE, depth + 1, err));
        }
        hutch__path_pop(&renewal->path, length);
    }
    return 0;
}

static int write_draft(const struct hutch__volume *volume, const hutch_cancel *cancel,
                       const char *draft, hutch_error **err)
{
    HUTCH_CLEANUP(renewal_clear)
    struct renewal renewal = { .selection = &volume->selection, .cancel = cancel };
    renewal.file = fopen(draft, "we");
    struct stat project;
    if (!renewal.file || fstat(volume->project, &project) < 0)
        return hutch__fail_errno(err, "cannot write '%s'", draft);
    renewal.project_device = project.st_dev;
    bool is_all_selected = hutch__selection_covers(&volume->selection, "");
    if (!is_all_selected)
        HUTCH_TRY(hutch__baseline_open(&renewal.old, volume, err));
    HUTCH_TRY(record_directory(&renewal, volume->project, is_all_selected, 0, err));
    copy_old_records(&renewal, NULL);
    if (fflush(renewal.file) != 0 || ferror(renewal.file))
        return hutch__fail_errno(err, "cannot write '%s'", draft);
    return 0;
}

int hutch__baseline_renew(const struct hutch__volume *volume, const hutch_cancel *cancel,
                          hutch_error **err)
{
    struct hutch__path path = hutch__volume_state_file(volume, BASELINE_FILE);
    struct hutch__path draft = hutch__volume_state_file(volume, BASELINE_FILE ".new");
    int r = write_draft(volume, cancel, draft.text, err);
    if (r == 0 && rename(draft.text, path.text) < 0)
        r = hutch__fail_errno(err, "cannot write '%s'", path.text);
    if (r < 0)
        unlink(draft.text);
    return r;
}

void hutch__baseline_remove(const struct hutch__volume *volume)
{
    unlink(hutch__volume_state_file(volume, BASELINE_FILE).text);
}

bool hutch__baseline_needs_recording(const struct hutch__volume *volume)
{
    return volume->source->root < 0 &&
           access(hutch__volume_state_file(volume, BASELINE_FILE).text, F_OK) < 0;
}
