/* The methods tools/list and tools/call.
 *
 * A result has only text and images. Given a structured result as well, several clients show the
 * model that instead, as escaped JSON. */
#pragma once

#include "server/rpc.h"

/* `answer_within_ms` is that of hutch_tool_options, for a whole call with the sandbox's start. */
void tools_init(hutch_workspace *workspace, uint64_t answer_within_ms);
/* Takes the `name` that a client gives for itself, which may be NULL. */
void tools_set_client(const char *name);
/* The next result tells the model that the sandbox is a new one. */
void tools_note_new_sandbox(void);
/* This is the sandbox's on_warning. Nobody reads a server's stderr, so a warning that the sandbox
 * lacks the host's edits also goes into one tool result. */
void tools_note_warning(void *unused, const char *message);
json_t *tools_list(struct rpc_call *call);
json_t *tools_call(struct rpc_call *call);
/* This is the protocol's on_tick. */
void tools_tick(struct rpc_call *call);
