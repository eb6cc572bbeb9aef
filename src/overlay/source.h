/* The upper directory of an overlay, as a review volume's source of changes. The overlay's lower
 * directory is the project. */
#pragma once

#include "review/source.h"

/* The source is "upper" in `directory`, and need not exist yet. `xattr_prefix` must outlive it.
 * With `may_chown`, a directory that is made in it gets the owner that the project's has. Returns
 * NULL without memory. */
struct hutch__source *hutch__overlay_source_new(const char *directory, const char *xattr_prefix,
                                                bool may_chown);
/* Makes an open source from the function above ready to be mounted over `project`. */
int hutch__overlay_source_prepare_mount(const struct hutch__source *source, int project,
                                        hutch_error **err);
