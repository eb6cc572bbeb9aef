/* Where checkpoints keep the pending changes of review volumes (review/saved/saved.h).
 *
 * Each save has a directory of its own, with a random id as its name. The checkpoint's file has
 * that id, and so has the manifest of each sandbox that starts from it. Like a snapshot, the
 * directory is kept while a checkpoint or a container uses it. Listing the containers is slow on
 * some engines, so each that uses it has a file in its subdirectory "users". So has the container
 * that is being saved, until the checkpoint has its name. */
#pragma once

#include "base/digest.h"
#include "engine/engine.h"
#include "state/checkpoint_files.h"

/* Returns the id in a manifest, or NULL if it has no valid one. */
const char *hutch__review_changes_id(const json_t *manifest);
struct hutch__path hutch__review_changes_directory(const struct hutch__call *call, const char *id);
/* Whether a checkpoint still has these changes. */
bool hutch__review_changes_have_checkpoint(const struct hutch__call *call, const char *id);

/* The caller of the next three holds the container's lock, and not HUTCH_CHECKPOINTS_LOCK. */

/* Makes an empty directory, which the container uses. */
int hutch__review_changes_create(const struct hutch__call *call, const char *container_name,
                                 struct hutch__hex *id, hutch_error **err);
/* The container stops using these changes, and they are deleted if nothing else uses them. A
 * failure only costs disk space, until `prune`. This cannot be cancelled. */
void hutch__review_changes_leave(const struct hutch__call *call, const char *container_name,
                                 const char *id);
void hutch__review_changes_leave_all(const struct hutch__call *call, const char *container_name);

/* The caller of the next two holds HUTCH_CHECKPOINTS_LOCK. */

int hutch__review_changes_use(const struct hutch__call *call, const char *container_name,
                              const char *id, hutch_error **err);
/* Deletes those that neither one of `checkpoints` nor a container uses, and reports each to
 * `visit`, which may be NULL. */
int hutch__review_changes_release(const struct hutch__call *call,
                                  const struct hutch__checkpoint_list *checkpoints,
                                  hutch_pruned_fn visit, hutch_error **err);

/* Says whether a container, whose lock is held, may still need the changes with that id. */
typedef bool hutch__review_changes_needed_fn(const struct hutch__call *call,
                                             const char *container_name, const char *id);
/* Forgets the users that killed calls and deleted containers have left, and then releases. */
int hutch__review_changes_prune(const struct hutch__call *call,
                                hutch__review_changes_needed_fn *is_needed, hutch_pruned_fn visit,
                                hutch_error **err);
