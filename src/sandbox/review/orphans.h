/* Review directories that have no container: one was deleted without hutch, or a call was killed.
 */
#pragma once

#include "base/failures.h"
#include "engine/engine.h"

/* Deletes those of the call's engine, and reports each to `visit`. One that has unapplied changes
 * is kept, and becomes one of the `failures`, whose message says how to get at them. It also
 * deletes the review changes that no checkpoint and no container uses. */
int hutch__orphans_prune(const struct hutch__call *call, hutch_pruned_fn visit,
                         struct hutch__failures *failures, hutch_error **err);
/* Whether any engine has a review directory of the sandbox `id`. If so, this appends the advice on
 * how to get at its changes. */
bool hutch__orphans_find(const struct hutch__call *call, const char *id, struct hutch__buf *remedy);
