#include "engine/embedded/store/layers/seal.h"

#include "base/file.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/containers.h"
#include "engine/embedded/store/layers/draft.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/swapped_layers.h"
#include "state/checkpoint_files.h"
#include "wire/shim.h"

/* The layers' names reach the disk before the document that lists them. */
static int store_sealed_layers(const struct hutch__call *call,
                               const struct hutch__container *container,
                               const struct hutch__stack *sealed, hutch_error **err)
{
    HUTCH_TRY(hutch__file_sync(hutch__layer_path(call, "").text, err));
    return hutch__containers_set_sealed(call, container, sealed, err);
}

static int add_empty_layer(const struct hutch__call *call, const struct hutch__container *container,
                           struct hutch__layer *out, hutch_error **err)
{
    HUTCH_TRY(hutch__layer_init(out, hutch__swapped_ids(container), err));
    struct hutch__stack sealed = hutch__stack_of_sealed(container->document);
    hutch__stack_push(&sealed, *out);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, HUTCH_CHECKPOINTS_LOCK, err));
    HUTCH_TRY(hutch__layer_make_empty(call, out, err));
    return store_sealed_layers(call, container, &sealed, err);
}

static int exchange_with_upper(const struct hutch__call *call,
                               const struct hutch__container *container,
                               const struct hutch__layer *empty, hutch_error **err)
{
    struct hutch__identity identity;
    HUTCH_TRY(hutch__identity_for_access(container->document, &identity, err));
    struct hutch__path directory = hutch__container_path(call, container->name, "");
    HUTCH_AUTO_WORDS(steps);
    hutch__words_add(&steps, HUTCH_SHIM_SEAL_LAYER);
    hutch__words_add(&steps, "upper=upper");
    hutch__words_add(&steps, "layer=%s", hutch__layer_original(call, empty).text);
    struct hutch__shim_job job = {
        .process = { .name = "sealing the sandbox's files", .timeout_ms = call->timeout_ms },
        .directory = directory.text,
        .as_root = true,
        .identity = &identity,
        .steps = &steps,
    };
    HUTCH_TRY(hutch__shim_run(call, &job, err));
    return hutch__file_sync(directory.text, err);
}

static int shorten_sealed_layers(const struct hutch__call *call,
                                 const struct hutch__container *container, hutch_error **err)
{
    HUTCH_AUTO_DRAFT_LAYER(merged);
    HUTCH_TRY(hutch__draft_layer_init(&merged, call, container, err));
    struct hutch__stack sealed = hutch__stack_of_sealed(container->document);
    HUTCH_TRY(hutch__draft_layer_shorten(&merged, &sealed, err));
    if (!hutch__draft_layer_has_files(&merged))
        return 0;
    HUTCH_TRY(hutch__layout_flush(call, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, HUTCH_CHECKPOINTS_LOCK, err));
    HUTCH_TRY(hutch__draft_layer_keep(&merged, err));
    return store_sealed_layers(call, container, &sealed, err);
}

static bool has_room(const struct hutch__container *container)
{
    return hutch__stack_of_sealed(container->document).count < HUTCH_SEALED_MAX;
}

int hutch__seal(const struct hutch__call *call, const struct hutch__container *container,
                bool *is_sealed, hutch_error **err)
{
    /* Earlier merges have failed or were interrupted. If this one fails too, the caller copies the
     * upper directory instead. Merging that copy can still succeed, if the sandbox has since
     * deleted the directory that cannot be merged. */
    if (!has_room(container) && shorten_sealed_layers(call, container, NULL) < 0)
        return 0;
    *is_sealed = true;
    HUTCH_TRY(hutch__layout_make_directory(call, "layers", err));
    /* The sandbox's files may take long to reach the disk, so this comes before the checkpoints'
     * lock, which every new fork needs. */
    HUTCH_TRY(hutch__layout_flush(call, err));
    /* An empty layer changes nothing that the container shows, and neither does the one rename that
     * exchanges it with the upper directory. So a crash may come at any point. */
    struct hutch__layer layer;
    HUTCH_TRY(add_empty_layer(call, container, &layer, err));
    HUTCH_TRY(exchange_with_upper(call, container, &layer, err));
    return shorten_sealed_layers(call, container, err);
}
