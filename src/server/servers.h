/* The two protocols that hutch speaks over stdio. They reach sandboxes through hutch.h alone. */
#pragma once

#include "hutch.h"

/* Runs `hutch mcp`. With `is_disposable`, it calls hutch_sandbox_destroy() when the client
 * disconnects. */
int mcp_run(const hutch_config *config, uint64_t sandbox_flags, bool is_disposable,
            const hutch_cancel *stop, hutch_error **err);
/* Runs `hutch serve`. The options in a request override those in `defaults`. */
void serve_run(const hutch_config *defaults, const hutch_cancel *stop);

/* The printf format of a notice that `hutch mcp` and `hutch run` share. Its arguments are the
 * sandbox's id and its container name. */
#define KEPT_FOR_REVIEW "kept sandbox %s, for its unapplied changes; `hutch diff %s` shows them"
