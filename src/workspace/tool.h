/* The tools that a model gets. Each file in tools/ ends with a table of its tools.
 *
 * To add a tool, write its function and its `struct hutch__tool` in the file for its subject, and
 * add it to that file's table. The C API, `hutch mcp` and `hutch serve` then all offer it. A new
 * file also needs its table declared below and listed in workspace.c. */
#pragma once

#include <pthread.h>

#include "base/buf.h"
#include "base/json/members.h"
#include "workspace/commands/records.h"

enum {
    /* Clients put a longer result in a file or cut a hole in it, so a result has fewer bytes than
     * this, once it is valid UTF-8. */
    HUTCH_TOOL_TEXT_MAX = 30000,
    /* A tool shows at most this much of a file or of output, which leaves room for its remarks. */
    HUTCH_TOOL_CONTENT_MAX = 28000,
};

struct hutch_workspace {
    hutch_sandbox *sandbox;
    /* This serialises a model's parallel edits, which would otherwise conflict and have to be
     * retried. It also keeps an edit or a write out of another one's step. */
    pthread_mutex_t edit_mutex;
    struct hutch__shell *shell; /* see commands/shell.h */
    struct hutch__process_records records;
    bool allows_forwarding;
    pthread_mutex_t forwards_mutex;
    struct hutch__list forwards; /* see tools/ports.c */
};

struct hutch__tool_call {
    hutch_workspace *workspace;
    hutch_sandbox *sandbox;
    hutch_tool_options options;
    uint64_t began_ms;
    const json_t *arguments; /* already checked against the tool's `input` */
    /* The tool gives its result twice: as text for the model, and as a JSON object with the members
     * that its `output` lists. A tool that succeeds must set `fields`. */
    struct hutch__buf text;
    json_t *fields;
    /* A tool that shows a picture sets its bytes, and its MIME type as a constant string. */
    struct hutch__buf image;
    const char *image_type;
    bool has_started_command; /* execute_command's command may have begun */
};

struct hutch__tool {
    hutch_tool public; /* must be first, because tool_from_public() casts a pointer to it */
    const struct hutch__field *input;
    const struct hutch__field *output;
    /* If this fails, the model gets the error's message, followed by the text so far. */
    int (*run)(struct hutch__tool_call *call, hutch_error **err);
};

/* Each table ends with NULL. */
extern const struct hutch__tool *const hutch__command_tools[];
extern const struct hutch__tool *const hutch__process_tools[];
extern const struct hutch__tool *const hutch__file_tools[];
extern const struct hutch__tool *const hutch__directory_tools[];
extern const struct hutch__tool *const hutch__search_tools[];
/* A workspace has this tool only after hutch_workspace_allow_forwarding(). */
extern const struct hutch__tool hutch__forward_port_tool;

void hutch__forwards_close(hutch_workspace *workspace);

/* Returns the directory in which the next command starts, which the caller frees. Returns NULL if
 * that is the sandbox's working directory. The paths that tools take never depend on it. */
char *hutch__tool_shell_directory(const struct hutch__tool_call *call);

/* Ends what hutch_review_begin_step() has begun, with a step such as "edit_file src/a.js". */
void hutch__tool_end_step(const struct hutch__tool_call *call, const char *action,
                          const char *subject);

/* Adds a line to the text of the result. */
void hutch__tool_print(struct hutch__tool_call *call, const char *format, ...) HUTCH_PRINTF(2, 3);
