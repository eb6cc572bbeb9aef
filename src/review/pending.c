#include "review/pending.h"

#include <string.h>

#include "review/drop.h"

/* Each record is "VERSION:PATH" and a NUL, where the version is the host's before the apply. */
enum { PENDING_MAX = 512 << 20 };

static struct hutch__path file_of(const struct hutch__volume *volume)
{
    return hutch__path("%s/pending", volume->directory.text);
}

static void write_record(struct hutch__buf *out, const struct hutch__change *change)
{
    hutch__buf_printf(out, "%o %s:%s%c", change->old.mode, change->old.hash.text, change->path,
                      '\0');
}

void hutch__pending_save(const struct hutch__volume *volume, const struct hutch__changes *changes)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    /* A name that changes only as a hard link is not in the layer, so nothing could show later
     * whether the host has edited it since. It keeps its old stamp. */
    for (size_t i = 0; i < changes->count; i++)
        if (changes->items[i].volume == volume && !changes->items[i].is_only_a_link)
            write_record(&text, &changes->items[i]);
    if (text.length && !text.failed)
        hutch__file_replace(file_of(volume).text, text.data, text.length, 0600, NULL);
}

bool hutch__pending_exists(const struct hutch__volume *volume)
{
    return access(file_of(volume).text, F_OK) == 0;
}

void hutch__pending_remove(const struct hutch__volume *volume)
{
    hutch__file_remove(file_of(volume).text);
}

/* Maps each changed path to its change's index. */
static json_t *index_changes(const struct hutch__changes *changes)
{
    json_auto_t *index = json_object();
    for (size_t i = 0; i < changes->count; i++) {
        const char *path = changes->items[i].path;
        if (json_object_set_new_nocheck(index, path, json_integer((json_int_t)i)) < 0)
            return NULL;
    }
    return HUTCH_TAKE(index);
}

struct settling {
    struct hutch__volume *volume;
    const struct hutch__buf *records;
    const struct hutch__changes *changes; /* as they are now */
    const json_t *index;
};

/* NULL at the end. Begin with a NULL `record`. */
static const char *next_record(const struct hutch__buf *records, const char *record)
{
    record = record ? record + strlen(record) + 1 : hutch__buf_text(records);
    return record < hutch__buf_text(records) + records->length && strchr(record, ':') ? record
                                                                                      : NULL;
}

static bool is_directory_on_host(const struct hutch__volume *volume, const char *path)
{
    const char *name;
    HUTCH_AUTO_CLOSE int parent = hutch__enter_parent(volume->host, path, &name);
    struct stat status;
    return hutch__look(parent, name, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A path that is no change any more has been applied. A directory gets only its own stamp renewed,
 * since the host may have edited other files in it meanwhile. */
static int select_applied_paths(const struct settling *settling, hutch_error **err)
{
    for (const char *record = NULL; (record = next_record(settling->records, record));) {
        const char *path = strchr(record, ':') + 1;
        if (json_object_get(settling->index, path) || !*path)
            continue;
        if (is_directory_on_host(settling->volume, path))
            HUTCH_TRY(hutch__volume_want_stamp(settling->volume, path, err));
        else
            HUTCH_TRY(hutch__volume_want(settling->volume, path, err));
    }
    return 0;
}

/* A rollback moves a file's time of change, but its content shows that the host has not edited it.
 */
static int select_rolled_back_paths(const struct settling *settling, hutch_error **err)
{
    for (const char *record = NULL; (record = next_record(settling->records, record));) {
        const char *path = strchr(record, ':') + 1;
        const json_t *found = json_object_get(settling->index, path);
        if (!found)
            continue;
        const struct hutch__change *change = &settling->changes->items[json_integer_value(found)];
        HUTCH_AUTO_BUF struct hutch__buf now = { 0 };
        write_record(&now, change);
        if (change->conflicts && change->old.mode && strcmp(hutch__buf_text(&now), record) == 0)
            HUTCH_TRY(hutch__volume_want_stamp(settling->volume, path, err));
    }
    return 0;
}

static bool is_any_still_a_change(const struct settling *settling)
{
    for (const char *record = NULL; (record = next_record(settling->records, record));)
        if (json_object_get(settling->index, strchr(record, ':') + 1))
            return true;
    return false;
}

static int catch_up(const struct hutch__review *review, struct hutch__volume *volume,
                    bool *was_committed, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf records = { 0 };
    HUTCH_AUTO_CHANGES(changes);
    HUTCH_TRY(hutch__file_read(file_of(volume).text, PENDING_MAX, &records, err));
    json_object_clear(volume->wanted);
    HUTCH_TRY(hutch__volume_want(volume, "", err));
    HUTCH_TRY(hutch__changes_scan(&changes, volume, HUTCH_SCAN_QUICK, err));
    json_object_clear(volume->wanted);
    json_auto_t *index = index_changes(&changes);
    if (!index)
        return hutch__fail_memory(err);
    struct settling settling = { volume, &records, &changes, index };
    HUTCH_TRY(select_applied_paths(&settling, err));
    if (!is_any_still_a_change(&settling))
        *was_committed = true;
    HUTCH_TRY(select_rolled_back_paths(&settling, err));
    return hutch__drop_wanted(review, volume, HUTCH_DROP_APPLIED, err);
}

int hutch__pending_settle(const struct hutch__review *review, struct hutch__volume *volume,
                          bool *was_committed, hutch_error **err)
{
    /* Any other failure costs at worst a false conflict, and must not block a start or a discard.
     */
    if (catch_up(review, volume, was_committed, NULL) == HUTCH_ECANCELLED)
        return hutch__fail(err, HUTCH_ECANCELLED, "cancelled");
    hutch__pending_remove(volume);
    return 0;
}
