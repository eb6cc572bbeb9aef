/* A new layer that is put together in a scratch directory, from a container's files. It has the
 * owners that those have, so nothing is converted. */
#pragma once

#include "engine/embedded/store/layers/stack.h"
#include "engine/embedded/store/scratch.h"

struct hutch__draft_layer {
    const struct hutch__call *call;
    const struct hutch__container *container;
    struct hutch__identity identity;
    struct hutch__layer layer;
    struct hutch__scratch scratch; /* it is made when the draft gets its first files */
};

/* Chooses the layer's id, and makes nothing yet. `call` and `container` must outlive the draft. */
int hutch__draft_layer_init(struct hutch__draft_layer *draft, const struct hutch__call *call,
                            const struct hutch__container *container, hutch_error **err);
void hutch__draft_layer_clear(struct hutch__draft_layer *draft);
#define HUTCH_NO_DRAFT_LAYER ((struct hutch__draft_layer){ .scratch.lock = -1 })
#define HUTCH_AUTO_DRAFT_LAYER(name)                                                               \
    HUTCH_CLEANUP(hutch__draft_layer_clear) struct hutch__draft_layer name = HUTCH_NO_DRAFT_LAYER

bool hutch__draft_layer_has_files(const struct hutch__draft_layer *draft);

/* Copies the container's upper directory, and puts the draft on top of `stack`. A running container
 * is paused meanwhile, and the call can then fail as `capture` of engine/checkpoint_store.h does.
 */
int hutch__draft_layer_copy_upper(struct hutch__draft_layer *draft, struct hutch__stack *stack,
                                  hutch_error **err);
/* Does nothing unless `stack` is longer than HUTCH_STACK_SHORT. Otherwise it merges all its layers
 * but the lowest into the draft, which takes their place in `stack`. It makes hard links, and
 * copies no file's content. The lowest layer stays because it is usually by far the largest. */
int hutch__draft_layer_shorten(struct hutch__draft_layer *draft, struct hutch__stack *stack,
                               hutch_error **err);

/* Moves the draft to the other layers. The caller holds the checkpoints' lock until something names
 * the layer, or it could be deleted as unused. */
int hutch__draft_layer_keep(struct hutch__draft_layer *draft, hutch_error **err);
