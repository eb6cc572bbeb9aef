/* What an engine supplies for review volumes. It mounts each one's clone as an ordinary volume. All
 * the rest is the same for every engine, and lives in review/. */
#pragma once

#include "engine/engine.h"
#include "review/volume.h"

struct hutch__review_ops {
    /* Deletes a directory tree, whoever owns its files. It succeeds if the tree is missing. The
     * path can be used again at once, but the deletion may be left to a background process. */
    int (*delete_tree)(const struct hutch__call *call, const char *path, hutch_error **err);
    /* See struct hutch__review. */
    int (*take_over)(const struct hutch__call *call, const struct hutch__volume *volume,
                     hutch_error **err);
    /* Optional: if the disk is full, frees the space that the engine has set aside, so that an
     * apply or a discard can run. */
    void (*release_reserve)(const struct hutch__call *call);
};

/* The directory of a container's review, which holds its clones and its history. */
struct hutch__path hutch__review_directory(const struct hutch__call *call,
                                           const char *container_name);
/* The directory that is to be mounted for the review volume at `target`. */
struct hutch__path hutch__review_clone_path(const struct hutch__call *call,
                                            const char *container_name, const char *target);

/* Fills `out` with the review volumes of `spec`, and opens nothing. There may be none. `sources` is
 * the manifest's member of that name, or NULL to resolve each volume's path now. `call` must
 * outlive `out`. The caller clears `out`, also after a failure. */
int hutch__review_from_spec(const struct hutch__call *call, const struct hutch__spec *spec,
                            const char *container_name, const json_t *sources,
                            struct hutch__review *out, hutch_error **err);
/* The same for the spec that a container was created with. */
int hutch__review_from_container(const struct hutch__call *call,
                                 const struct hutch__container *container,
                                 struct hutch__review *out, hutch_error **err);
/* Whether each volume has a complete clone, and that is one of the volume's project. */
bool hutch__review_has_clones(const struct hutch__review *review);
