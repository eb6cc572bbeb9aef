/* The marks that overlayfs keeps in a private layer, and taking paths out of one. */
#pragma once

#include "review/volume.h"

/* An opaque directory hides all of the host's at its place. */
bool hutch__layer_is_opaque(int directory);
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
