#include "review/recovery.h"

#include <string.h>

#include "base/file.h"
#include "review/drop.h"
#include "review/transaction/journal.h"
#include "review/transaction/transaction.h"

/* Each record of the file is "MODE HASH:PATH" and a NUL. The mode and the hash are those that the
 * host had before the apply. */
#define PENDING_FILE "pending"
enum { PENDING_MAX_BYTES = 512 << 20 };

static void write_record(struct hutch__buf *out, const struct hutch__change *change)
{
    hutch__buf_printf(out, "%o %s:%s%c", change->old.mode, change->old.hash.text, change->path,
                      '\0');
}

void hutch__pending_save(const struct hutch__volume *volume, const struct hutch__changes *changes)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    /* A path that changes only because it is a hard link of a changed file is not in the source. So
     * recovery could not tell whether the host has edited it since. It gets no record here, and
     * keeps its old stamp in the baseline. */
    for (size_t i = 0; i < changes->count; i++)
        if (changes->items[i].volume == volume && !changes->items[i].is_changed_via_link)
            write_record(&text, &changes->items[i]);
    if (text.length && !text.failed)
        hutch__file_replace(hutch__volume_state_file(volume, PENDING_FILE).text, text.data,
                            text.length, 0600, NULL);
}

static bool pending_exists(const struct hutch__volume *volume)
{
    return access(hutch__volume_state_file(volume, PENDING_FILE).text, F_OK) == 0;
}

void hutch__pending_remove(const struct hutch__volume *volume)
{
    hutch__file_remove(hutch__volume_state_file(volume, PENDING_FILE).text);
}

static bool is_directory_in_project(const struct hutch__volume *volume, const char *path)
{
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__open_parent(volume->project, path, &name);
    struct stat status;
    return hutch__stat_entry(parent, name, &status) && S_ISDIR(status.st_mode);
}

/* A directory gets only its own stamp renewed, since the host may have edited other files in it
 * meanwhile. */
static int select_applied_path(struct hutch__volume *volume, const char *path, hutch_error **err)
{
    if (is_directory_in_project(volume, path))
        return hutch__selection_add_stamp(&volume->selection, path, err);
    return hutch__selection_add_tree(&volume->selection, path, err);
}

/* A rollback changes a file's ctime, which looks like a conflict. If the file still has the mode
 * and the hash of its record, the host has not edited it, so it is selected for a new stamp. */
static int select_if_rolled_back(struct hutch__volume *volume, const struct hutch__change *change,
                                 const char *record, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf current = { 0 };
    write_record(&current, change);
    if (change->conflicts && change->old.mode && strcmp(hutch__buf_text(&current), record) == 0)
        return hutch__selection_add_stamp(&volume->selection, change->path, err);
    return 0;
}

/* Compares the records of `pending` with the changes that the volume has now, and selects what to
 * drop or to stamp again. A recorded path that is no longer a change has been applied. */
static int select_from_records(struct hutch__volume *volume, const struct hutch__buf *records,
                               const struct hutch__changes *changes, bool *was_committed,
                               hutch_error **err)
{
    bool are_all_applied = true;
    const char *end = hutch__buf_text(records) + records->length;
    for (const char *record = hutch__buf_text(records); record < end;
         record += strlen(record) + 1) {
        const char *colon = strchr(record, ':');
        if (!colon)
            break;
        const char *path = colon + 1;
        const struct hutch__change *change = hutch__changes_find(changes, 0, path);
        if (change) {
            are_all_applied = false;
            HUTCH_TRY(select_if_rolled_back(volume, change, record, err));
        } else if (*path) {
            HUTCH_TRY(select_applied_path(volume, path, err));
        }
    }
    if (are_all_applied)
        *was_committed = true;
    return 0;
}

/* Brings the source and the baseline up to date with what the apply did to the project. */
static int catch_up(const struct hutch__review *review, struct hutch__volume *volume,
                    bool *was_committed, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf records = { 0 };
    HUTCH_TRY(hutch__file_read(hutch__volume_state_file(volume, PENDING_FILE).text,
                               PENDING_MAX_BYTES, &records, err));
    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(hutch__volume_select_all(volume, err));
    HUTCH_TRY(hutch__changes_scan(&changes, volume, HUTCH_SCAN_QUICK, err));
    hutch__selection_clear(&volume->selection);
    HUTCH_TRY(select_from_records(volume, &records, &changes, was_committed, err));
    return hutch__drop_selection(review, volume, HUTCH_DROP_APPLIED, err);
}

int hutch__lock_and_recover(const struct hutch__review *review, struct hutch__project_lock *lock,
                            bool *was_committed, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__project_lock_add(lock, review->volumes[i].project_path, err));
    HUTCH_TRY(hutch__project_lock_take(lock, &review->lock_wait, err));
    HUTCH_TRY(hutch__transaction_recover(review->volumes, review->count, err));
    for (size_t i = 0; i < review->count; i++) {
        struct hutch__volume *volume = &review->volumes[i];
        /* An apply that this call waited for may have dropped the whole source. */
        HUTCH_TRY(volume->source->ops->open(volume->source, err));
        if (!pending_exists(volume))
            continue;
        /* A failure other than a cancel costs at worst a false conflict, so it must not block a
         * start or a discard. */
        if (catch_up(review, volume, was_committed, NULL) == HUTCH_ECANCELLED)
            return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
        hutch__pending_remove(volume);
    }
    return 0;
}

int hutch__review_recover(const struct hutch__review *review, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++) {
        const struct hutch__volume *volume = &review->volumes[i];
        if (hutch__journal_exists(volume->project) || pending_exists(volume)) {
            HUTCH_AUTO_PROJECT_LOCK(lock);
            bool was_committed = false;
            return hutch__lock_and_recover(review, &lock, &was_committed, err);
        }
    }
    return 0;
}
