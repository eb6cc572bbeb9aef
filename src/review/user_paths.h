/* Turning the paths that a user names into the selection of each volume.
 *
 * An absolute path may be one inside the sandbox or one on the host. A relative path starts at the
 * options' `directory` if that lies in a project. Otherwise it is read as a diff shows it. */
#pragma once

#include "review/volume.h"

/* Each function here replaces the selection of every volume. */
int hutch__select_everything(const struct hutch__review *review, hutch_error **err);
/* Selects the options' paths, or everything if there are none. A path that is in no project, clone
 * or base is refused. */
int hutch__select_existing_paths(const struct hutch__review *review, hutch_error **err);
/* Works like hutch__select_existing_paths(), but accepts a path that no longer exists. */
int hutch__select_paths(const struct hutch__review *review, hutch_error **err);
/* Works like hutch__select_existing_paths(), but refuses "." if the options' `directory` lies in no
 * project. There "." would be read as a path from a diff, and would discard everything. */
int hutch__select_paths_to_discard(const struct hutch__review *review, hutch_error **err);
