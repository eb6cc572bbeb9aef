#include "review/baseline.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cancel.h"
#include "review/layer.h"

int hutch__baseline_open(struct hutch__baseline *baseline, const struct hutch__volume *volume,
                         hutch_error **err)
{
    struct hutch__path path = hutch__path("%s/baseline", volume->directory.text);
    HUTCH_AUTO_CLOSE int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return hutch__fail_errno(err, "cannot read '%s'", path.text);
    size_t size = (size_t)status.st_size;
    char *records = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (records == MAP_FAILED)
        return hutch__fail_errno(err, "cannot read '%s'", path.text);
    *baseline = (struct hutch__baseline){ records, size };
    if (size && records[size - 1])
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

/* Returns the record's path. */
static const char *read_record(char *record, struct hutch__stamp *stamp)
{
    unsigned long long *const fields[] = { &stamp->mode,  &stamp->inode,       &stamp->size,
                                           &stamp->links, &stamp->modified_ns, &stamp->changed_ns };
    for (size_t i = 0; i < HUTCH_COUNT(fields); i++)
        *fields[i] = strtoull(record, &record, 16);
    return record + (*record == ' ');
}

/* By bytes, but a directory's content comes right after it. */
static int walk_order(const char *one, const char *other)
{
    while (*one && *one == *other)
        one++, other++;
    return (*one == '/' ? 1 : 2 * (unsigned char)*one) -
           (*other == '/' ? 1 : 2 * (unsigned char)*other);
}

struct hutch__stamp hutch__baseline_find(const struct hutch__baseline *baseline, const char *path)
{
    for (size_t low = 0, high = baseline->size; low < high;) {
        size_t middle = low + (high - low) / 2;
        while (middle > low && baseline->records[middle - 1])
            middle--;
        struct hutch__stamp stamp;
        int order = walk_order(path, read_record(baseline->records + middle, &stamp));
        if (order == 0)
            return stamp;
        if (order < 0)
            high = middle;
        else
            low = middle + strlen(baseline->records + middle) + 1;
    }
    return (struct hutch__stamp){ 0 };
}

struct renewal {
    const struct hutch__volume *volume;
    FILE *file;
    dev_t device;
    struct hutch__buf trail;
    struct hutch__baseline old;
    size_t old_passed;
};

static void renewal_clear(struct renewal *renewal)
{
    if (renewal->file)
        fclose(renewal->file);
    hutch__buf_clear(&renewal->trail);
    hutch__baseline_clear(&renewal->old);
}

/* Carries over the records of unwanted paths that come before `path`, or with NULL all the rest. */
static void keep_before(struct renewal *renewal, const char *path)
{
    while (renewal->old_passed < renewal->old.size) {
        char *record = renewal->old.records + renewal->old_passed;
        const char *its_path = read_record(record, &(struct hutch__stamp){ 0 });
        int order = path ? walk_order(its_path, path) : -1;
        if (order > 0)
            return;
        if (order < 0 && !hutch__volume_covers(renewal->volume, its_path))
            fwrite(record, 1, strlen(record) + 1, renewal->file);
        renewal->old_passed += strlen(record) + 1;
    }
}

static void write_record(struct renewal *renewal, const char *path,
                         const struct hutch__stamp *stamp)
{
    keep_before(renewal, path);
    fprintf(renewal->file, "%llx %llx %llx %llx %llx %llx %s%c", stamp->mode, stamp->inode,
            stamp->size, stamp->links, stamp->modified_ns, stamp->changed_ns, path, '\0');
}

/* What cannot be read gets no record, so apply will not replace it. */
/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int record_directory(struct renewal *renewal, int directory, bool is_covered, unsigned depth,
                            hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(renewal->volume->cancel, err));
    HUTCH_AUTO_NAMES(names);
    hutch__names_read(directory, &names);
    for (size_t i = 0; i < names.count && !renewal->trail.failed; i++) {
        const char *name = names.items[i];
        size_t length = hutch__trail_push(&renewal->trail, name);
        const char *path = hutch__buf_text(&renewal->trail);
        const json_t *wanted =
            is_covered ? json_true() : json_object_get(renewal->volume->wanted, path);
        struct stat status = { 0 };
        if (wanted)
            hutch__look(directory, name, &status);
        struct hutch__stamp stamp = hutch__stamp_of(&status);
        if (wanted && !json_is_false(wanted))
            write_record(renewal, path, &stamp);
        /* The sandbox cannot see what is mounted here, so apply must not replace or delete it. */
        if (S_ISDIR(status.st_mode) && status.st_dev == renewal->device &&
            !hutch__is_mount_point(directory, name) && depth < HUTCH_REVIEW_DEPTH_MAX) {
            HUTCH_AUTO_CLOSE int child = hutch__enter(directory, name);
            HUTCH_TRY(record_directory(renewal, child, json_is_true(wanted), depth + 1, err));
        }
        hutch__trail_pop(&renewal->trail, length);
    }
    return renewal->trail.failed ? hutch__fail_memory(err) : 0;
}

static int write_draft(const struct hutch__volume *volume, const char *draft, hutch_error **err)
{
    struct stat top;
    HUTCH_CLEANUP(renewal_clear) struct renewal renewal = { volume, fopen(draft, "we") };
    if (!renewal.file || fstat(volume->host, &top) < 0)
        return hutch__fail_errno(err, "cannot write '%s'", draft);
    renewal.device = top.st_dev;
    bool is_whole = hutch__volume_covers(volume, "");
    if (!is_whole)
        HUTCH_TRY(hutch__baseline_open(&renewal.old, volume, err));
    HUTCH_TRY(record_directory(&renewal, volume->host, is_whole, 0, err));
    keep_before(&renewal, NULL);
    if (fflush(renewal.file) != 0 || ferror(renewal.file))
        return hutch__fail_errno(err, "cannot write '%s'", draft);
    return 0;
}

int hutch__baseline_renew(const struct hutch__volume *volume, hutch_error **err)
{
    struct hutch__path path = hutch__path("%s/baseline", volume->directory.text);
    struct hutch__path draft = hutch__path("%s.new", path.text);
    int r = write_draft(volume, draft.text, err);
    if (r == 0 && rename(draft.text, path.text) < 0)
        r = hutch__fail_errno(err, "cannot write '%s'", path.text);
    if (r < 0)
        unlink(draft.text);
    return r;
}

void hutch__baseline_remove(const struct hutch__volume *volume)
{
    unlink(hutch__path("%s/baseline", volume->directory.text).text);
}

bool hutch__baseline_is_due(const struct hutch__volume *volume)
{
    return volume->upper < 0 &&
           access(hutch__path("%s/baseline", volume->directory.text).text, F_OK) < 0;
}
