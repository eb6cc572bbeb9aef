#include "engine/embedded/store/layers/draft.h"

#include <stdio.h>

#include "base/file.h"
#include "engine/embedded/liveness.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/swapped_layers.h"
#include "wire/shim.h"

/* In the scratch directory, this holds the layers that are being merged into the draft. */
#define LAYERS_BELOW "below"

/* Copying may take this many times the timeout of an ordinary call. */
enum { COPY_TIMEOUT_FACTOR = 60 };

int hutch__draft_layer_init(struct hutch__draft_layer *draft, const struct hutch__call *call,
                            const struct hutch__container *container, hutch_error **err)
{
    draft->call = call;
    draft->container = container;
    HUTCH_TRY(hutch__identity_for_access(container->document, &draft->identity, err));
    return hutch__layer_init(&draft->layer, hutch__swapped_ids(container), err);
}

void hutch__draft_layer_clear(struct hutch__draft_layer *draft)
{
    hutch__scratch_clear(&draft->scratch);
}

bool hutch__draft_layer_has_files(const struct hutch__draft_layer *draft)
{
    return draft->scratch.lock >= 0;
}

/* A job that runs in the scratch directory as the container's root, who can read all its files. */
static struct hutch__shim_job copying_job(const struct hutch__draft_layer *draft,
                                          const char *const *argv)
{
    return (struct hutch__shim_job){
        .process = { .name = "copying files",
                     .argv = argv,
                     .timeout_ms = draft->call->timeout_ms * COPY_TIMEOUT_FACTOR,
                     .cancel = draft->call->cancel },
        .directory = draft->scratch.path.text,
        .as_root = true,
        .identity = &draft->identity,
    };
}

int hutch__draft_layer_copy_upper(struct hutch__draft_layer *draft, struct hutch__stack *stack,
                                  hutch_error **err)
{
    const struct hutch__call *call = draft->call;
    const char *name = draft->container->name;
    HUTCH_TRY(hutch__scratch_make(&draft->scratch, call, err));
    hutch__stack_push(stack, draft->layer);
    struct hutch__path upper = hutch__container_path(call, name, "upper");
    const char *const argv[] = { "cp", "-a", "--reflink=auto", "--", upper.text, HUTCH_TREE, NULL };
    struct hutch__shim_job job = copying_job(draft, argv);
    if (!draft->container->running)
        return hutch__shim_run(call, &job, err);

    HUTCH_AUTO_CLOSE int link = -1;
    HUTCH_TRY(hutch__liveness_connect(call, name, &link, err));
    struct hutch__shim_pause pause = { .link = link };
    job.pause = &pause;
    return hutch__shim_run(call, &job, err);
}

/* Adds the step that makes `name` in the scratch directory a tree of hard links to the layer's
 * files. */
static int write_link_step(const struct hutch__draft_layer *draft, const struct hutch__layer *layer,
                           const char *name, struct hutch__words *steps, hutch_error **err)
{
    HUTCH_TRY(hutch__swapped_ensure_layer(draft->call, layer, draft->layer.swapped_ids, err));
    hutch__words_add(steps, HUTCH_SHIM_LINK_LAYER);
    hutch__words_add(steps, "from=%s",
                     hutch__layer_tree(draft->call, layer, draft->layer.swapped_ids).text);
    hutch__words_add(steps, "to=%s", name);
    return 0;
}

/* A merge moves entries out of the layer below, so it is given a tree of links. */
static int write_merge_steps(const struct hutch__draft_layer *draft,
                             const struct hutch__stack *stack, size_t index,
                             struct hutch__words *steps, hutch_error **err)
{
    char below[32];
    snprintf(below, sizeof(below), LAYERS_BELOW "/%zu", index);
    HUTCH_TRY(write_link_step(draft, &stack->items[index], below, steps, err));
    hutch__words_split(steps, HUTCH_SHIM_MERGE_LAYERS " top=" HUTCH_TREE);
    hutch__words_add(steps, "below=%s", below);
    hutch__words_add(steps, "xattr_prefix=%s", draft->identity.xattr_prefix);
    return 0;
}

int hutch__draft_layer_shorten(struct hutch__draft_layer *draft, struct hutch__stack *stack,
                               hutch_error **err)
{
    if (stack->count <= HUTCH_STACK_SHORT)
        return 0;
    HUTCH_AUTO_WORDS(steps);
    /* A draft that has files is the stack's top layer already. */
    if (!hutch__draft_layer_has_files(draft)) {
        HUTCH_TRY(hutch__scratch_make(&draft->scratch, draft->call, err));
        HUTCH_TRY(write_link_step(draft, &stack->items[0], HUTCH_TREE, &steps, err));
    }
    size_t lowest = stack->count - 1;
    for (size_t i = 1; i < lowest; i++)
        HUTCH_TRY(write_merge_steps(draft, stack, i, &steps, err));
    HUTCH_TRY(hutch__directory_make(hutch__path("%s/" LAYERS_BELOW, draft->scratch.path.text).text,
                                    0700, err));
    /* The shim takes the steps first, and then `rm` deletes what is left of the layers below. */
    const char *const argv[] = { "rm", "-rf", LAYERS_BELOW, NULL };
    struct hutch__shim_job job = copying_job(draft, argv);
    job.steps = &steps;
    HUTCH_TRY(hutch__shim_run(draft->call, &job, err));
    stack->items[0] = draft->layer;
    stack->items[1] = stack->items[lowest];
    stack->count = 2;
    return 0;
}

int hutch__draft_layer_keep(struct hutch__draft_layer *draft, hutch_error **err)
{
    HUTCH_TRY(hutch__layout_make_directory(draft->call, "layers", err));
    return hutch__swapped_keep_tree(&draft->scratch,
                                    hutch__layer_path(draft->call, draft->layer.id.text).text,
                                    draft->layer.swapped_ids, err);
}
