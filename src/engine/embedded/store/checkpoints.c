/* A snapshot of the embedded engine is a stack of layers (layers/stack.h). Its top layer is the
 * container's upper directory, sealed or copied, and it shares the others with the container. */
#include "engine/embedded/store/checkpoints.h"

#include <string.h>

#include "base/text.h"
#include "engine/embedded/store/layers/draft.h"
#include "engine/embedded/store/layers/seal.h"
#include "engine/embedded/store/layers/unused.h"
#include "engine/embedded/store/layout.h"
#include "state/home.h"

struct capture {
    struct hutch__draft_layer draft; /* it has no files if the snapshot needs no new layer */
    struct hutch__path layers_directory;
};

static void capture_free(struct capture *capture)
{
    if (capture)
        hutch__draft_layer_clear(&capture->draft);
    free(capture);
}
HUTCH_DEFINE_AUTO(capture)

static int make_stack(struct hutch__draft_layer *draft, struct hutch__stack *out, hutch_error **err)
{
    const struct hutch__container *container = draft->container;
    bool is_sealed = false;
    if (!container->running)
        HUTCH_TRY(hutch__seal(draft->call, container, &is_sealed, err));
    *out = hutch__stack_of_container(container->document);
    if (!is_sealed)
        HUTCH_TRY(hutch__draft_layer_copy_upper(draft, out, err));
    HUTCH_TRY(hutch__draft_layer_shorten(draft, out, err));
    return hutch__draft_layer_has_files(draft) ? hutch__layout_flush(draft->call, err) : 0;
}

static int make_reference(const struct hutch__draft_layer *draft, const struct hutch__stack *stack,
                          json_t **out, hutch_error **err)
{
    json_t *image = json_object_get(draft->container->document, "image");
    *out = json_pack("{so so sO*}", HUTCH_CHECKPOINT_LAYERS, hutch__stack_to_json(stack),
                     "identity", hutch__identity_to_json(&draft->identity), "image", image);
    return *out ? 0 : hutch__fail_memory(err);
}

static int capture_layers(const struct hutch__call *call, const struct hutch__container *container,
                          struct hutch__snapshot *out, hutch_error **err)
{
    HUTCH_AUTO(capture) capture = malloc(sizeof(*capture));
    if (!capture)
        return hutch__fail_memory(err);
    capture->draft = HUTCH_NO_DRAFT_LAYER;
    capture->layers_directory = hutch__layer_path(call, "");
    HUTCH_TRY(hutch__draft_layer_init(&capture->draft, call, container, err));
    /* A hutch that knows no stacks would start a sandbox without its sealed layers, and then delete
     * them as unused. */
    HUTCH_TRY(hutch__home_raise_format(call->home.text, err));

    struct hutch__stack stack;
    HUTCH_TRY(make_stack(&capture->draft, &stack, err));
    HUTCH_TRY(make_reference(&capture->draft, &stack, &out->reference, err));
    out->directory = capture->layers_directory.text;
    out->engine_data = HUTCH_TAKE(capture);
    return 0;
}

static int commit_layers(const struct hutch__call *call, struct hutch__snapshot *snapshot,
                         hutch_error **err)
{
    (void)call;
    struct capture *capture = snapshot->engine_data;
    if (!hutch__draft_layer_has_files(&capture->draft))
        return 0;
    return hutch__draft_layer_keep(&capture->draft, err);
}

static void end_capture(struct hutch__snapshot *snapshot)
{
    json_decref(snapshot->reference);
    capture_free(snapshot->engine_data);
    *snapshot = (struct hutch__snapshot){ 0 };
}

/* Images are named by hex digits, so accepting only those keeps a damaged checkpoint file from
 * leading to another directory. */
static bool has_valid_image(const struct hutch__checkpoint *checkpoint)
{
    const char *digest = hutch__json_string_or(checkpoint->document, "image", "");
    return strcmp(checkpoint->image, HUTCH_HOST_IMAGE) == 0 ||
           hutch__text_consists_of(hutch__image_directory_name(digest), HUTCH_HEX_DIGITS, 1,
                                   SIZE_MAX);
}

static const char *find_damage(const struct hutch__call *call,
                               const struct hutch__checkpoint *checkpoint)
{
    struct hutch__stack stack = hutch__stack_of_checkpoint(checkpoint->document);
    struct hutch__identity identity;
    if (!stack.count || !hutch__stack_is_valid(checkpoint->document) ||
        !has_valid_image(checkpoint) ||
        hutch__identity_of_document(checkpoint->document, &identity, NULL) < 0)
        return "a field is missing or invalid";
    for (size_t i = 0; i < stack.count; i++)
        if (access(hutch__layer_original(call, &stack.items[i]).text, F_OK) < 0)
            return "one of its layers is missing";
    return NULL;
}

static uint64_t measure(const struct hutch__call *call, const struct hutch__checkpoint *checkpoint)
{
    struct hutch__stack stack = hutch__stack_of_checkpoint(checkpoint->document);
    return hutch__stack_measure(call, &stack);
}

const struct hutch__checkpoint_store hutch__embedded_checkpoints = {
    .capture = capture_layers,
    .commit = commit_layers,
    .end_capture = end_capture,
    .find_damage = find_damage,
    .measure = measure,
    .release_unused = hutch__layers_release_unused,
};
