/* The two protocols that hutch speaks over stdio. They reach sandboxes through hutch.h alone. */
#pragma once

#include "hutch.h"

/* With `is_disposable`, the sandbox is destroyed when the client leaves. */
int mcp_run(const hutch_config *config, uint64_t sandbox_flags, bool is_disposable,
            const hutch_cancel *stop, hutch_error **err);
/* The options of each request are laid over `defaults`. */
void serve_run(const hutch_config *defaults, const hutch_cancel *stop);

/* The format of a notice that the command line gives too. It takes the id and the container name.
 */
#define KEPT_FOR_REVIEW "kept sandbox %s, for its unapplied changes; `hutch diff %s` shows them"
