#include "workspace/commands/records.h"

enum {
    /* A sandbox keeps no more processes than this. */
    RECORDS_MAX = 4096,
    KEPT_COMMANDS_MAX = 32,
    KEPT_COMMANDS_BYTES_MAX = 2 * HUTCH_KEPT_OUTPUT_BYTES,
};

struct entry {
    struct hutch__node node;
    struct hutch__process_record record;
    bool is_kept_command;
    uint64_t kept_bytes;
};

void hutch__records_init(struct hutch__process_records *records)
{
    *records = (struct hutch__process_records){ 0 };
    pthread_mutex_init(&records->mutex, NULL);
}

static void remove_entry(struct hutch__process_records *records, struct entry *entry)
{
    hutch__list_remove(&records->entries, &entry->node);
    free(entry);
}

void hutch__records_clear(struct hutch__process_records *records, hutch_sandbox *sandbox)
{
    bool is_reachable = hutch_sandbox_status(sandbox) == HUTCH_STATUS_RUNNING;
    LIST_EACH(entry, entry, &records->entries) {
        if (entry->is_kept_command && is_reachable)
            is_reachable = hutch_process_release(sandbox, entry->record.id, NULL, NULL) == 0;
        remove_entry(records, entry);
    }
    pthread_mutex_destroy(&records->mutex);
}

static struct entry *find_entry(struct hutch__process_records *records, uint64_t id)
{
    LIST_EACH(entry, entry, &records->entries) {
        if (entry->record.id == id)
            return entry;
    }
    return NULL;
}

struct hutch__process_record hutch__records_get(struct hutch__process_records *records, uint64_t id)
{
    pthread_mutex_lock(&records->mutex);
    const struct entry *entry = find_entry(records, id);
    struct hutch__process_record record = { .id = id };
    if (entry)
        record = entry->record;
    pthread_mutex_unlock(&records->mutex);
    return record;
}

static struct entry *add_entry(struct hutch__process_records *records,
                               const struct hutch__process_record *record)
{
    if (records->entries.count >= RECORDS_MAX) {
        struct entry *oldest = NULL;
        LIST_EACH(entry, entry, &records->entries)
            oldest = entry;
        if (oldest)
            remove_entry(records, oldest);
    }
    struct entry *entry = calloc(1, sizeof(*entry));
    if (!entry)
        return NULL;
    entry->record = *record;
    hutch__list_add(&records->entries, &entry->node);
    return entry;
}

/* Another call may have read further while this one held its copy. */
static void merge_record(struct hutch__process_record *stored,
                         const struct hutch__process_record *copy)
{
    if (copy->seen_stdout > stored->seen_stdout)
        stored->seen_stdout = copy->seen_stdout;
    if (copy->seen_stderr > stored->seen_stderr)
        stored->seen_stderr = copy->seen_stderr;
    stored->is_new = stored->is_new && copy->is_new;
    stored->is_unfinished_command = stored->is_unfinished_command && copy->is_unfinished_command;
}

int hutch__records_put(struct hutch__process_records *records,
                       const struct hutch__process_record *record, hutch_error **err)
{
    pthread_mutex_lock(&records->mutex);
    struct entry *entry = find_entry(records, record->id);
    if (entry)
        merge_record(&entry->record, record);
    else
        entry = add_entry(records, record);
    pthread_mutex_unlock(&records->mutex);
    return entry ? 0 : hutch__fail_memory(err);
}

/* Forgets the first kept command that is beyond the limits, and returns its id, or 0 if there is
 * none. */
static uint64_t take_surplus_command(struct hutch__process_records *records)
{
    uint64_t id = 0;
    size_t count = 0;
    uint64_t bytes = 0;
    pthread_mutex_lock(&records->mutex);
    LIST_EACH(entry, entry, &records->entries) {
        count += entry->is_kept_command;
        bytes += entry->kept_bytes;
        if (count > KEPT_COMMANDS_MAX || bytes > KEPT_COMMANDS_BYTES_MAX) {
            id = entry->record.id;
            remove_entry(records, entry);
            break;
        }
    }
    pthread_mutex_unlock(&records->mutex);
    return id;
}

void hutch__records_keep_command(struct hutch__process_records *records, hutch_sandbox *sandbox,
                                 uint64_t id, uint64_t output_bytes)
{
    pthread_mutex_lock(&records->mutex);
    struct entry *entry = find_entry(records, id);
    if (entry) {
        entry->is_kept_command = true;
        entry->kept_bytes = HUTCH_MIN(output_bytes, HUTCH_KEPT_OUTPUT_BYTES);
        /* A command that ran for long has an old entry, but it is the newest one to be kept. */
        hutch__list_remove(&records->entries, &entry->node);
        hutch__list_add(&records->entries, &entry->node);
    }
    pthread_mutex_unlock(&records->mutex);
    /* A release fails only if the process or its sandbox has gone, and then so has the output. */
    for (uint64_t old = take_surplus_command(records); old; old = take_surplus_command(records))
        hutch_process_release(sandbox, old, NULL, NULL);
}
