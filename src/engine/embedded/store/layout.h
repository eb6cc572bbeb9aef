/* Where the embedded engine keeps things under HUTCH_HOME. docs/state.md describes each file.
 *
 * An empty `file` gives the directory of the image or the container. If the digest, the name or the
 * layer is empty too, the result is the directory that holds all of them. */
#pragma once

#include "engine/engine.h"

/* The directories of generated_layers.h, in a container's directory. */
#define HUTCH_BASE_LAYER "base"
#define HUTCH_FORK_LAYER "fork"

/* For a tree at PATH, the form in which a user is exchanged with root (owners/swapped_layers.h) is
 * at PATH, then this suffix with the user's ids, and then the directory HUTCH_TREE. That directory
 * is needed because the caller can only rename one that is their own. */
#define HUTCH_SWAPPED_SUFFIX_FORMAT ".as-%u-%u"
#define HUTCH_TREE "tree"

/* An image's directory is named by its digest, without the "sha256:". */
const char *hutch__image_directory_name(const char *digest);
/* Either digest may lack its "sha256:". */
bool hutch__is_same_digest(const char *one, const char *other);

struct hutch__path hutch__image_path(const struct hutch__call *call, const char *digest,
                                     const char *file);
struct hutch__path hutch__container_path(const struct hutch__call *call, const char *name,
                                         const char *file);
/* An entry in the directory of layers; see layers/stack.h. */
struct hutch__path hutch__layer_path(const struct hutch__call *call, const char *layer);

bool hutch__container_has_file(const struct hutch__call *call, const char *name, const char *file);
/* Makes one of the engine's own directories, such as "images", if it does not exist yet. */
int hutch__layout_make_directory(const struct hutch__call *call, const char *name,
                                 hutch_error **err);
/* Waits until all files in the state directory are on the disk. */
int hutch__layout_flush(const struct hutch__call *call, hutch_error **err);
