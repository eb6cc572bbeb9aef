/* The layers of a container in which a normal user is not root (see owners.h).
 *
 * Images are stored with the caller as root. Such a container needs them with root and its own user
 * exchanged, so it uses a copy, which is made once for each user and kept beside the original. Its
 * upper directory is in the exchanged form, and so are the layers that are saved from it. Any
 * container uses a copy of each layer that was written in another form than its own.
 *
 * With only one id, every file is the caller's in either form, and none of this is needed. */
#pragma once

#include "base/process/words.h"
#include "engine/embedded/identity.h"
#include "engine/embedded/store/layers/stack.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/scratch.h"

/* Returns the ids that are exchanged with root's in the container's files, or 0:0 if none are. */
struct hutch__ids hutch__swapped_ids(const struct hutch__container *container);
/* Adds the shim's step that exchanges `ids` with root's in the tree at `path`. */
void hutch__swapped_write_step(const char *path, struct hutch__ids ids, struct hutch__words *out);
/* Takes that step, unless `ids` are 0:0. A relative path starts at `directory`. */
int hutch__swapped_convert(const struct hutch__call *call, struct hutch__ids ids,
                           const char *directory, const char *path, hutch_error **err);
/* Makes the scratch directory's HUTCH_TREE the form for `ids` of the tree at `path`. */
int hutch__swapped_keep_tree(struct hutch__scratch *scratch, const char *path,
                             struct hutch__ids ids, hutch_error **err);
/* Makes the copy of a layer that a container with those ids needs, if it is missing. */
int hutch__swapped_ensure_layer(const struct hutch__call *call, const struct hutch__layer *layer,
                                struct hutch__ids ids, hutch_error **err);

/* Before each start of a container that has such ids, this makes any missing copy of its image. It
 * also gives its generated layers back to the caller, who has to write in them. The start then
 * converts those again. */
int hutch__swapped_prepare(const struct hutch__call *call, const struct hutch__container *container,
                           const char *image_root, hutch_error **err);
