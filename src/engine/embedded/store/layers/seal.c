#include "engine/embedded/store/layers/seal.h"

#include "base/file.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/containers.h"
#include "engine/embedded/store/layers/draft.h"
#include "engine/embedded/store/layout.h"
#include "state/checkpoint_files.h"
#include "wire/shim.h"

bool hutch__seal_is_possible(const struct hutch__container *container)
{
    return !container->running &&
           hutch__stack_of_sealed(container->document).count < HUTCH_SEALED_MAX;
}

/* The layers' names reach the disk before the document that lists them. */
static int store_sealed_layers(const struct hutch__call *call,
                               const struct hutch__container *container,
                               const struct hutch__stack *sealed, hutch_error **err)
{
    HUTCH_TRY(hutch__file_sync(hutch__layer_path(call, "").text, err));
    if (json_object_set_new(container->document, HUTCH_SEALED_LAYERS,
                            hutch__stack_to_json(sealed)) < 0)
        return hutch__fail_memory(err);
    struct hutch__path directory = hutch__container_path(call, container->name, "");
    return hutch__containers_write_document(directory.text, container->document, err);
}

static int make_empty_layer(const struct hutch__call *call, const struct hutch__layer *layer,
                            hutch_error **err)
{
    struct hutch__path tree = hutch__layer_original(call, layer);
    HUTCH_TRY(hutch__directory_make_all(tree.text, err));
    return hutch__file_sync(tree.text, err);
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

/* The container first gets an empty layer, which changes nothing that it shows. One rename then
 * exchanges that with the upper directory. */
static int seal_upper_directory(const struct hutch__call *call,
                                const struct hutch__container *container, hutch_error **err)
{
    struct hutch__layer empty;
    HUTCH_TRY(hutch__layer_init(&empty, container, err));
    struct hutch__stack sealed = hutch__stack_of_sealed(container->document);
    hutch__stack_push(&sealed, empty);

    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, HUTCH_CHECKPOINTS_LOCK, err));
    HUTCH_TRY(make_empty_layer(call, &empty, err));
    HUTCH_TRY(store_sealed_layers(call, container, &sealed, err));
    hutch__lock_release(&lock);
    return exchange_with_upper(call, container, &empty, err);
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

int hutch__seal(const struct hutch__call *call, const struct hutch__container *container,
                hutch_error **err)
{
    HUTCH_TRY(hutch__layout_make_directory(call, "layers", err));
    /* The sandbox's files may take long to reach the disk, so this comes before the checkpoints'
     * lock, which every new fork needs. */
    HUTCH_TRY(hutch__layout_flush(call, err));
    HUTCH_TRY(seal_upper_directory(call, container, err));
    return shorten_sealed_layers(call, container, err);
}
