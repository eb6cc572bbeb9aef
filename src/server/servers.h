/* The two protocols that hutch speaks over stdio. They reach sandboxes through hutch.h alone. Each
 * server runs until its client disconnects or the cancel token `shutdown` is triggered. */
#pragma once

#include "hutch.h"

/* Runs `hutch mcp`. With `is_disposable`, it calls hutch_sandbox_destroy() before it returns, if it
 * has started the sandbox. `sandbox_flags` are those of hutch_sandbox_options. */
int mcp_run(const hutch_config *config, uint64_t sandbox_flags, bool is_disposable,
            const hutch_cancel *shutdown, hutch_error **err);
/* Runs `hutch serve`. The options in a request override those in `defaults`. */
void serve_run(const hutch_config *defaults, const hutch_cancel *shutdown);

/* The printf format of a notice that `hutch mcp` and `hutch run` share. Its arguments are the
 * sandbox's id and its container name. */
#define KEPT_FOR_REVIEW "kept sandbox %s, for its unapplied changes; `hutch diff %s` shows them"
