/* The workspace of a handle. A reset replaces it, so that a task does not inherit the directory and
 * the variables of the last one's shell. A tool call that is under way still holds a reference to
 * the old one. */
#pragma once

#include "base/error.h"

struct shared_workspace {
    hutch_workspace *workspace;
    size_t references; /* guarded by rpc_lock() */
};

/* The caller gets one reference. */
int shared_workspace_new(struct shared_workspace **out, hutch_sandbox *sandbox, hutch_error **err);
/* Returns a new reference to the workspace in `slot`. */
struct shared_workspace *shared_workspace_get(struct shared_workspace *const *slot);
/* Puts `replacement` into `slot`, and takes over the caller's reference to it. */
void shared_workspace_replace(struct shared_workspace **slot, struct shared_workspace *replacement);
void shared_workspace_unref(struct shared_workspace *shared);

static inline void shared_workspace_unref_variable(struct shared_workspace **variable)
{
    shared_workspace_unref(*variable);
}
#define AUTO_SHARED_WORKSPACE HUTCH_CLEANUP(shared_workspace_unref_variable) struct shared_workspace
