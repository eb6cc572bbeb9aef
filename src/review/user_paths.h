/* Turning the paths that a user names into the selection of each volume.
 *
 * An absolute path may be one inside the sandbox or one on the host. A relative path starts at the
 * options' `directory` if that lies in a project. Otherwise it is read as a diff shows it. */
#pragma once

#include "review/volume.h"

/* Returns 1 if `given` is meant for a review volume, whether or not it exists there, and otherwise
 * 0. Every relative path is, if there is such a volume. The review need not be open. */
int hutch__path_is_for_review(const struct hutch__review *review, const char *given,
                              hutch_error **err);

/* Each function below replaces the selection of every volume. */
int hutch__select_everything(const struct hutch__review *review, hutch_error **err);
/* Selects the options' paths, or everything if there are none. A path that is in no project, clone
 * or base is refused. */
int hutch__select_existing_paths(const struct hutch__review *review, hutch_error **err);
/* Works like hutch__select_existing_paths(), but accepts a path that no longer exists. */
int hutch__select_paths(const struct hutch__review *review, hutch_error **err);
/* Works like hutch__select_existing_paths(), but refuses "." if the options' `directory` lies in no
 * project. There "." would be read as a path from a diff, and would discard everything. */
int hutch__select_paths_to_discard(const struct hutch__review *review, hutch_error **err);
