/* Turning the paths that a user names into the part of a sandbox's root that a diff is about. */
#pragma once

#include "review/root/root.h"
#include "review/volume.h"

/* Fills in an empty volume from the paths in its review's options. Its `target` becomes the
 * directory that the diff's paths start at: the top of the base's git repository that holds all
 * the named paths, or else the deepest directory that does. It also gets its selection, and its
 * mount points. `mounts` receives those among them that the user has asked for. */
int hutch__root_select_paths(const struct hutch__root *root, struct hutch__volume *volume,
                             struct hutch__selection *mounts, hutch_error **err);
/* Returns what follows the volume's `target` in a real path, or NULL if that lies elsewhere. */
const char *hutch__root_relative_path(const struct hutch__volume *volume, const char *path);
