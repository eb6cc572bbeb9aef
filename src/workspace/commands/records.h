/* What a workspace remembers about processes: how much of their output its model has seen, and
 * which of them were commands in the foreground. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/list.h"

/* The sandbox keeps this much of the newest output of each process that a tool starts. */
enum { HUTCH_KEPT_OUTPUT_BYTES = 32 << 20 };

struct hutch__process_record {
    uint64_t id;
    uint64_t seen_stdout; /* the offsets up to which the model has been shown the output */
    uint64_t seen_stderr;
    /* The model has seen only the output that came with the start of the process. */
    bool is_new;
    /* It is a command in the foreground whose end the model has not been told yet. */
    bool is_unfinished_command;
};

struct hutch__process_records {
    pthread_mutex_t mutex;
    struct hutch__list entries; /* newest first */
};

void hutch__records_init(struct hutch__process_records *records);
/* Also releases the commands that hutch__records_keep_command() has kept. */
void hutch__records_clear(struct hutch__process_records *records, hutch_sandbox *sandbox);
/* Returns a copy of the record. That of an unknown process has only its id. */
struct hutch__process_record hutch__records_get(struct hutch__process_records *records,
                                                uint64_t id);
int hutch__records_put(struct hutch__process_records *records,
                       const struct hutch__process_record *record, hutch_error **err);
/* Marks a process that has a record as a command that has ended, and that stays in the sandbox only
 * so that its output can be fetched. That output takes the sandbox's memory, so this releases the
 * oldest such commands if there are too many. */
void hutch__records_keep_command(struct hutch__process_records *records, hutch_sandbox *sandbox,
                                 uint64_t id, uint64_t output_bytes);
