/* The tools that a model gets. Each file in tools/ ends with a table of its tools.
 *
 * To add a tool, write its function and its `struct hutch__tool` in the file for its subject, and
 * add it to that file's table. The C API, `hutch mcp` and `hutch serve` then all offer it. A new
 * file also needs its table declared below and listed in workspace.c. */
#pragma once

#include <pthread.h>

#include "base/buf.h"
#include "base/json/members.h"

struct hutch_workspace {
    hutch_sandbox *sandbox;
    /* This serialises a model's parallel edits, which would otherwise conflict and have to be
     * retried. */
    pthread_mutex_t edit_mutex;
};

struct hutch__tool_call {
    hutch_workspace *workspace;
    hutch_sandbox *sandbox;
    hutch_tool_options options;
    const json_t *arguments; /* already checked against the tool's `input` */
    /* The tool gives its result twice: as text for the model, and as a JSON object with the members
     * that its `output` lists. A tool that succeeds must set `fields`. */
    struct hutch__buf text;
    json_t *fields;
};

struct hutch__tool {
    hutch_tool public; /* must be first, because tool_from_public() casts a pointer to it */
    const struct hutch__field *input;
    const struct hutch__field *output;
    /* If this fails, the model gets the error's message as the result. */
    int (*run)(struct hutch__tool_call *call, hutch_error **err);
};

/* Each table ends with NULL. */
extern const struct hutch__tool *const hutch__command_tools[];
extern const struct hutch__tool *const hutch__file_tools[];
extern const struct hutch__tool *const hutch__directory_tools[];

/* Adds a line to the text of the result. */
void hutch__tool_print(struct hutch__tool_call *call, const char *format, ...) HUTCH_PRINTF(2, 3);
