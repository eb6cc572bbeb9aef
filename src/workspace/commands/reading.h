/* One tool call's reading of a process: its output since some offset, and its end if that comes. */
#pragma once

#include "workspace/commands/awaited.h"
#include "workspace/commands/records.h"
#include "workspace/commands/transcript.h"
#include "workspace/tool.h"

struct hutch__reading {
    struct hutch__tool_call *call;
    struct hutch__process_record record; /* its id is 0 for a command that is not a process */
    struct hutch__transcript transcript;
    struct hutch__awaited awaited;
    /* The tools merge stderr into stdout, but a process that another client spawned has both. */
    struct hutch__lines stdout_lines;
    struct hutch__lines stderr_lines;
    struct hutch__buf report; /* see shell_script.h */
    uint64_t report_bytes;    /* how much of stderr belongs to the report */
    uint64_t first_offset;
    uint64_t progress_at_ms;
    hutch_process *ended; /* NULL while the process runs */
};

#define HUTCH_AUTO_READING HUTCH_CLEANUP(hutch__reading_clear) struct hutch__reading

/* Begins after the output that the model has seen. `reading` must be zero. */
void hutch__reading_init(struct hutch__reading *reading, struct hutch__tool_call *call,
                         const struct hutch__process_record *record);
/* Begins at this offset in stdout instead. Offset 0 also goes back to the start of stderr. */
void hutch__reading_seek(struct hutch__reading *reading, uint64_t offset);
/* Reads the output so far, and then follows it for `wait_ms` or until the process ends. */
int hutch__reading_follow(struct hutch__reading *reading, uint64_t wait_ms, hutch_error **err);
/* This is a hutch_output_fn, whose user data is the reading. */
void hutch__reading_add_output(void *user_data, hutch_stream stream, const void *bytes,
                               size_t length);
/* Moves the unfinished lines into the transcript. */
void hutch__reading_flush(struct hutch__reading *reading, bool more_may_come);
void hutch__reading_clear(struct hutch__reading *reading);
