/* The marks that overlayfs keeps in a private layer, and taking paths out of one. */
#pragma once

#include "review/volume.h"

/* An opaque directory hides all of the host's at its place. */
bool hutch__layer_is_opaque(int directory);
/* Whether a directory of the layer began as a copy of the host's, and was not made by the sandbox.
 */
bool hutch__layer_is_copy(int directory);
/* Whether the sandbox sees anything other than the host's own file at `path`. */
bool hutch__layer_hides(const struct hutch__volume *volume, const char *path);
/* An overlay does not show what is mounted below the host's directory. */
bool hutch__is_mount_point(int directory, const char *name);
/* A copied file remembers the host's inode. If the host has renamed that file since, as an editor
 * does for a backup, the overlay takes the two names for one file, and a write to either overwrites
 * the other. So before each mount the layer's files forget where they came from. */
void hutch__layer_forget_origins(const struct hutch__volume *volume);
/* Refuses a path below a directory that the sandbox has replaced with a file or a link. */
int hutch__layer_check_drop(const struct hutch__volume *volume, const char *path,
                            hutch_error **err);
/* Lets the host's show again at `path`, by moving the layer's into `trash`, a free name on the same
 * file system. With `restores`, deleted directories on the way to it come back. The sandbox must be
 * stopped. */
int hutch__layer_drop(const struct hutch__volume *volume, const char *path, const char *trash,
                      bool restores, hutch_error **err);
/* The same for the whole layer. `trash` must be in the volume's directory. */
int hutch__layer_drop_all(struct hutch__volume *volume, const char *trash, hutch_error **err);
