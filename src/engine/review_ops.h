/* What an engine supplies for review volumes. It mounts them, and says where each one's changes and
 * state are kept. Diff, apply and discard are the same for all engines, and live in review/. */
#pragma once

#include "engine/engine.h"
#include "review/volume.h"

struct hutch__review_ops {
    /* Sets the `source` (its source of changes) and the `state_directory` of the volume that is
     * mounted at `volume->target`. It does not open either of them. */
    int (*locate)(const struct hutch__call *call, const struct hutch__container *container,
                  struct hutch__volume *volume, hutch_error **err);
    /* These two delete a directory tree, whoever owns its files. `delete_tree_later` makes the path
     * available for reuse at once, but may leave the deletion to a background process. */
    int (*delete_tree)(const struct hutch__call *call, const char *path, hutch_error **err);
    int (*delete_tree_later)(const struct hutch__call *call, const char *path, hutch_error **err);
    /* See struct hutch__review. */
    int (*take_over)(const struct hutch__call *call, const struct hutch__volume *volume,
                     hutch_error **err);
    /* Optional: if the disk is full, frees the space that the engine has set aside, so that an
     * apply or a discard can run. */
    void (*release_reserve)(const struct hutch__call *call);
};

/* Fills `out` with the container's review volumes, which hutch__review_open() then opens. There may
 * be none. The call's engine must have review operations, and `call` and `container` must outlive
 * `out`. The caller clears `out`, also after a failure. */
int hutch__review_from_container(const struct hutch__call *call,
                                 const struct hutch__container *container,
                                 struct hutch__review *out, hutch_error **err);
