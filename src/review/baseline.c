#include "review/baseline.h"

#include <stdio.h>

#include "base/cancel.h"

static unsigned long long nanoseconds(struct timespec time)
{
    return (unsigned long long)time.tv_sec * 1000000000 + (unsigned long long)time.tv_nsec;
}

struct hutch__stamp hutch__stamp_of(const struct stat *status)
{
    /* What a directory holds has stamps of its own. */
    if (S_ISDIR(status->st_mode))
        return (struct hutch__stamp){ status->st_mode };
    return (struct hutch__stamp){ status->st_mode,
                                  status->st_ino,
                                  (unsigned long long)status->st_size,
                                  status->st_nlink,
                                  nanoseconds(status->st_mtim),
                                  nanoseconds(status->st_ctim) };
}

bool hutch__stamps_agree(const struct hutch__stamp *one, const struct hutch__stamp *other)
{
    /* A hard link that comes or goes elsewhere moves the time of change too. */
    return one->mode == other->mode && one->inode == other->inode && one->size == other->size &&
           one->modified_ns == other->modified_ns &&
           (one->changed_ns == other->changed_ns || one->links != other->links);
}

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

int hutch__baseline_each(const struct hutch__volume *volume,
                         void (*visit)(void *context, const char *path,
                                       const struct hutch__stamp *stamp),
                         void *context, hutch_error **err)
{
    struct hutch__path path = hutch__path("%s/baseline", volume->directory.text);
    HUTCH_CLEANUP(close_file) FILE *file = fopen(path.text, "re");
    HUTCH_AUTO_FREE char *record = NULL;
    for (size_t size = 0; file && getdelim(&record, &size, '\0', file) > 0;) {
        struct hutch__stamp stamp;
        unsigned long long *const fields[] = {
            &stamp.mode,  &stamp.inode,       &stamp.size,
            &stamp.links, &stamp.modified_ns, &stamp.changed_ns
        };
        char *next = record;
        for (size_t i = 0; i < HUTCH_COUNT(fields); i++)
            *fields[i] = strtoull(next, &next, 16);
        if (*next == ' ')
            visit(context, next + 1, &stamp);
    }
    return file && feof(file) ? 0 : hutch__fail_errno(err, "cannot read '%s'", path.text);
}

struct renewal {
    const struct hutch__volume *volume;
    FILE *file;
    dev_t device;
    struct hutch__buf trail;
};

static void renewal_clear(struct renewal *renewal)
{
    close_file(&renewal->file);
    hutch__buf_clear(&renewal->trail);
}

static void write_record(FILE *file, const char *path, const struct hutch__stamp *stamp)
{
    fprintf(file, "%llx %llx %llx %llx %llx %llx %s%c", stamp->mode, stamp->inode, stamp->size,
            stamp->links, stamp->modified_ns, stamp->changed_ns, path, '\0');
}

static void keep_unwanted(void *context, const char *path, const struct hutch__stamp *stamp)
{
    const struct renewal *renewal = context;
    if (!hutch__volume_covers(renewal->volume, path))
        write_record(renewal->file, path, stamp);
}

/* What cannot be read gets no record, so apply will not replace it. */
static int record_directory(struct renewal *renewal, int directory, bool is_covered, unsigned depth,
                            hutch_error **err)
{
    HUTCH_TRY(hutch__cancel_check(renewal->volume->cancel, err));
    HUTCH_AUTO_LISTING struct hutch__listing names = { 0 };
    hutch__names_read(directory, &names);
    for (int i = 0; i < names.count && !renewal->trail.failed; i++) {
        const char *name = names.entries[i]->d_name;
        size_t length = hutch__trail_push(&renewal->trail, name);
        const char *path = hutch__buf_text(&renewal->trail);
        const json_t *wanted =
            is_covered ? json_true() : json_object_get(renewal->volume->wanted, path);
        struct stat status = { 0 };
        if (wanted)
            hutch__look(directory, name, &status);
        struct hutch__stamp stamp = hutch__stamp_of(&status);
        if (wanted && !json_is_false(wanted))
            write_record(renewal->file, path, &stamp);
        /* An overlay does not show what is mounted below its directory. */
        if (S_ISDIR(status.st_mode) && status.st_dev == renewal->device &&
            depth < HUTCH_REVIEW_DEPTH_MAX) {
            HUTCH_AUTO_CLOSE int child = hutch__enter(directory, name);
            HUTCH_TRY(record_directory(renewal, child, json_is_true(wanted), depth + 1, err));
        }
        hutch__trail_pop(&renewal->trail, length);
    }
    return renewal->trail.failed ? hutch__fail_memory(err) : 0;
}

int hutch__baseline_renew(const struct hutch__volume *volume, hutch_error **err)
{
    struct hutch__path path = hutch__path("%s/baseline", volume->directory.text);
    struct hutch__path draft = hutch__path("%s.new", path.text);
    struct stat top;
    HUTCH_CLEANUP(renewal_clear) struct renewal renewal = { volume, fopen(draft.text, "we") };
    if (!renewal.file || fstat(volume->host, &top) < 0)
        return hutch__fail_errno(err, "cannot write '%s'", draft.text);
    renewal.device = top.st_dev;
    bool is_whole = hutch__volume_covers(volume, "");
    if (!is_whole)
        HUTCH_TRY(hutch__baseline_each(volume, keep_unwanted, &renewal, err));
    HUTCH_TRY(record_directory(&renewal, volume->host, is_whole, 0, err));
    if (fflush(renewal.file) != 0 || ferror(renewal.file) || rename(draft.text, path.text) < 0)
        return hutch__fail_errno(err, "cannot write '%s'", path.text);
    return 0;
}
