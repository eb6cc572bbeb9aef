/* The layers of a container in which a normal user is not root (see owners.h).
 *
 * Images and checkpoints are stored with the caller as root. Such a container needs them with root
 * and its own user exchanged, so it uses a copy, which is made once for each user and kept beside
 * the original. Its upper directory is in the exchanged form, and a checkpoint turns that back.
 *
 * With only one id, every file is the caller's in either form, and none of this is needed. */
#pragma once

#include "base/process/words.h"
#include "engine/embedded/identity.h"
#include "engine/engine.h"

/* The copy of a tree at PATH is PATH, then this, and then "/tree". The numbers are the user's ids.
 * The last directory is needed because the caller can only rename one that is their own. */
#define HUTCH_SWAPPED_SUFFIX_FORMAT ".as-%u-%u"

/* Returns the ids that are exchanged with root's in the container's files, or 0:0 if none are. */
struct hutch__ids hutch__swapped_ids(const struct hutch__container *container);
/* Adds the shim's step that exchanges `ids` with root's in the tree at `path`. */
void hutch__swapped_write_step(const char *path, struct hutch__ids ids, struct hutch__words *out);
/* Takes that step, unless the container's ids are 0:0. A relative path starts at `directory`. */
int hutch__swapped_convert(const struct hutch__call *call, const struct hutch__container *container,
                           const char *directory, const char *path, hutch_error **err);

/* Before each start, this makes the missing copies of the container's image and checkpoint. It also
 * gives its generated layers back to the caller, who has to write in them. The start then converts
 * those again. */
int hutch__swapped_prepare(const struct hutch__call *call, const struct hutch__container *container,
                           const char *image_root, hutch_error **err);
