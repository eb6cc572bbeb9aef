/* The upper directory of an overlay, as a review volume's source of changes. The overlay's lower
 * directory is the project. */
#pragma once

#include "review/source.h"

/* Creates a source for the subdirectory "upper" of `directory`, which need not exist yet.
 * `xattr_prefix` must outlive the source. With `may_chown`, a directory that hutch creates in the
 * source gets the owner of the project's directory. Returns NULL if memory runs out. */
struct hutch__source *hutch__overlay_source_new(const char *directory, const char *xattr_prefix,
                                                bool may_chown);
/* Prepares an overlay source to be mounted over `project`. The source must have been opened. */
int hutch__overlay_source_prepare_mount(const struct hutch__source *source, int project,
                                        hutch_error **err);
