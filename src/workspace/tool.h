/* What a tool is, and what it gets for one call. */
#pragma once

#include <pthread.h>

#include "base/buf.h"
#include "base/members.h"

struct hutch_workspace {
    hutch_sandbox *sandbox;
    pthread_mutex_t editing; /* a model's parallel edits take turns, so that none is repeated */
};

struct hutch__tool_call {
    hutch_workspace *workspace;
    hutch_sandbox *sandbox;
    hutch_tool_options options;
    const json_t *arguments; /* checked against the tool's table */
    /* Results. */
    struct hutch__buf text;
    json_t *fields;
};

struct hutch__tool {
    hutch_tool public;
    const struct hutch__field *input;
    const struct hutch__field *output;
    /* A failure's message becomes the result. */
    int (*run)(struct hutch__tool_call *call, hutch_error **err);
};

extern const struct hutch__tool hutch__execute_command, hutch__get_process_output,
    hutch__kill_process, hutch__send_input, hutch__read_file, hutch__write_file, hutch__edit_file,
    hutch__list_files;

#define HUTCH_FIELDS(...) ((const struct hutch__field[]){ __VA_ARGS__, { 0 } })

/* Starts a new line of the text, unless it is at one. */
void hutch__tool_say(struct hutch__tool_call *call, const char *format, ...) HUTCH_PRINTF(2, 3);
