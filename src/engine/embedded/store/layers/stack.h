/* The overlay layers that checkpoints are made of, and the lists in which they are stacked.
 *
 * A layer never changes, and any number of checkpoints and containers may share it. From the top, a
 * container's root is made of:
 *
 *   its upper directory
 *   its sealed layers, which were its upper directory when it was saved (seal.h)
 *   its fork layer (generated_layers.h)
 *   the layers of the checkpoint that it was created from
 *   its base layer (generated_layers.h)
 *   its image
 *
 * The first two hold all that the sandbox has changed since it was created. */
#pragma once

#include "base/digest.h"
#include "engine/embedded/identity.h"
#include "engine/engine.h"

/* The members of a document that list layers, from the top down. A checkpoint has only the first.
 */
#define HUTCH_CHECKPOINT_LAYERS "layers"
#define HUTCH_SEALED_LAYERS "sealed"

enum {
    /* Each layer makes a start and a lookup of a missing file slower, so a save merges a list that
     * is longer than this. */
    HUTCH_STACK_SHORT = 6,
    /* A list of sealed layers only gets this long if its merges keep failing. */
    HUTCH_SEALED_MAX = 2 * HUTCH_STACK_SHORT,
    HUTCH_STACK_CAPACITY = 1 + HUTCH_SEALED_MAX + HUTCH_STACK_SHORT,
};

struct hutch__layer {
    struct hutch__hex id;
    /* The ids that were exchanged with root's in the container that wrote the layer, or 0:0. A
     * container with other ids uses a copy; see owners/swapped_layers.h. */
    struct hutch__ids swapped_ids;
};

struct hutch__stack {
    struct hutch__layer items[HUTCH_STACK_CAPACITY]; /* from the top down */
    size_t count;
};

/* These read the document of a container or a checkpoint. Check it first: they stop at the first
 * entry that is not valid. */
struct hutch__stack hutch__stack_of_checkpoint(const json_t *document);
struct hutch__stack hutch__stack_of_sealed(const json_t *document);
/* The sealed layers, and then the checkpoint's. */
struct hutch__stack hutch__stack_of_container(const json_t *document);
bool hutch__stack_is_valid(const json_t *document);

void hutch__stack_push(struct hutch__stack *stack, struct hutch__layer top);
/* Returns NULL if memory runs out. */
json_t *hutch__stack_to_json(const struct hutch__stack *stack);
/* Gives a new container's document the layers of its checkpoint. It returns false if memory runs
 * out. */
bool hutch__stack_inherit(json_t *document, const json_t *checkpoint_document);

/* Chooses the id of a new layer, and makes no directory. */
int hutch__layer_init(struct hutch__layer *layer, struct hutch__ids swapped_ids, hutch_error **err);

struct hutch__layer_name {
    char text[128];
};

/* Where the layer's files are in the directory of layers, for a container with those ids. */
struct hutch__layer_name hutch__layer_tree_name(const struct hutch__layer *layer,
                                                struct hutch__ids swapped_ids);
/* The same as a whole path. It exists once the container has been started. */
struct hutch__path hutch__layer_tree(const struct hutch__call *call,
                                     const struct hutch__layer *layer,
                                     struct hutch__ids swapped_ids);
/* The files as they were written, which always exist. */
struct hutch__path hutch__layer_original(const struct hutch__call *call,
                                         const struct hutch__layer *layer);
int hutch__layer_make_empty(const struct hutch__call *call, const struct hutch__layer *layer,
                            hutch_error **err);
/* Returns the disk space that the layers take, without their copies. A layer's files are counted
 * only the first time. */
uint64_t hutch__stack_measure(const struct hutch__call *call, const struct hutch__stack *stack);
