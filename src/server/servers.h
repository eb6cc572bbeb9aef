/* The two protocols that hutch speaks over stdio. They reach sandboxes through hutch.h alone. Each
 * server runs until its client disconnects or the cancel token `shutdown` is triggered. */
#pragma once

#include "hutch.h"

struct mcp_options {
    bool is_disposable; /* the sandbox is destroyed at the end, if the server has started it */
    bool is_ephemeral;  /* see HUTCH_SANDBOX_EPHEMERAL */
    bool forwards_ports;
    uint64_t answer_within_ms; /* 0: a call takes as long as it needs */
};

/* Runs `hutch mcp`. */
int mcp_run(const hutch_config *config, const struct mcp_options *options,
            const hutch_cancel *shutdown, hutch_error **err);
/* Runs `hutch serve`. The options in a request override those in `defaults`. */
void serve_run(const hutch_config *defaults, const hutch_cancel *shutdown);

/* The printf format of a notice that `hutch mcp` and `hutch run` share. Its arguments are the
 * sandbox's id and its container name. */
#define KEPT_FOR_REVIEW "kept sandbox %s, for its unapplied changes; `hutch diff %s` shows them"
