#include "engine/embedded/store/checkpoints.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/text.h"
#include "engine/embedded/identity.h"
#include "engine/embedded/liveness.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/collection.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/swapped_layers.h"
#include "engine/embedded/store/scratch.h"

/* These two directories lie in the capture's scratch directory. */
#define NEW_LAYER "layer"
#define PARENT_LAYER "below"

enum {
    /* Copying may take this many times the timeout of an ordinary call. */
    COPY_TIMEOUT_FACTOR = 60,
    LAYER_NAME_DIGITS = 32,
};

/* A layer that is being captured. It stays in a scratch directory until it is committed. */
struct capture {
    const struct hutch__call *call;
    struct hutch__identity identity;
    struct hutch__scratch scratch;
    struct hutch__path new_layer;
    struct hutch__path layers_directory;
};

static void capture_free(struct capture *capture)
{
    if (capture)
        hutch__scratch_clear(&capture->scratch);
    free(capture);
}
HUTCH_DEFINE_AUTO(capture)

/* A job that runs in the scratch directory as the container's root, who can read all its files. */
static struct hutch__shim_job copying_job(const struct capture *capture, const char *const *argv)
{
    return (struct hutch__shim_job){
        .process = { .name = "copying files",
                     .argv = argv,
                     .timeout_ms = capture->call->timeout_ms * COPY_TIMEOUT_FACTOR,
                     .cancel = capture->call->cancel },
        .directory = capture->scratch.path.text,
        .as_root = true,
        .identity = &capture->identity,
    };
}

/* Copies what the container has written. A running container is paused meanwhile. */
static int copy_upper_directory(const struct capture *capture,
                                const struct hutch__container *container, hutch_error **err)
{
    const struct hutch__call *call = capture->call;
    struct hutch__path upper = hutch__container_path(call, container->name, "upper");
    const char *const argv[] = { "cp", "-a", "--reflink=auto", "--", upper.text, NEW_LAYER, NULL };
    struct hutch__shim_job job = copying_job(capture, argv);
    if (!container->running)
        return hutch__shim_run(call, &job, err);

    HUTCH_AUTO_CLOSE int link = -1;
    HUTCH_TRY(hutch__liveness_connect(call, container->name, &link, err));
    struct hutch__shim_pause pause = { .link = link };
    job.pause = &pause;
    return hutch__shim_run(call, &job, err);
}

/* An overlay takes only a limited number of layers, so checkpoints are not stacked. When a fork is
 * checkpointed, the layer that it started from (the parent layer) is merged into the new layer
 * instead. The new layer gets hard links to the files that the fork has not changed. */
static int merge_parent_layer(const struct capture *capture, const char *layer, hutch_error **err)
{
    struct hutch__path parent = hutch__layer_path(capture->call, layer);
    const char *const link_argv[] = { "cp", "-al", "--", parent.text, PARENT_LAYER, NULL };
    struct hutch__shim_job job = copying_job(capture, link_argv);
    HUTCH_TRY(hutch__shim_run(capture->call, &job, err));

    /* The shim merges the layers first, and then `rm` deletes what is left of PARENT_LAYER. */
    const char *const delete_argv[] = { "rm", "-rf", PARENT_LAYER, NULL };
    struct hutch__shim_merge merge = { .top = NEW_LAYER,
                                       .below = PARENT_LAYER,
                                       .xattr_prefix = capture->identity.xattr_prefix };
    job = copying_job(capture, delete_argv);
    job.merge = &merge;
    return hutch__shim_run(capture->call, &job, err);
}

/* The files must be on the disk before the layer is moved into place and a checkpoint names it. */
static int flush_files(const struct capture *capture, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(capture->call->home.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || syncfs(fd) < 0)
        return hutch__fail_errno(err, "cannot flush '%s'", capture->new_layer.text);
    return 0;
}

static int make_reference(const struct capture *capture, const struct hutch__container *container,
                          json_t **out, hutch_error **err)
{
    struct hutch__hex layer;
    HUTCH_TRY(hutch__random_hex(&layer, LAYER_NAME_DIGITS, err));
    json_auto_t *reference = json_pack("{ss so}", "layer", layer.text, "identity",
                                       hutch__identity_to_json(&capture->identity));
    json_t *image = json_object_get(container->document, "image");
    if (!reference || (image && json_object_set(reference, "image", image) < 0))
        return hutch__fail_memory(err);
    *out = HUTCH_TAKE(reference);
    return 0;
}

static int capture_layer(const struct hutch__call *call, const struct hutch__container *container,
                         struct hutch__snapshot *out, hutch_error **err)
{
    HUTCH_AUTO(capture) capture = calloc(1, sizeof(*capture));
    if (!capture)
        return hutch__fail_memory(err);
    capture->call = call;
    capture->scratch.lock = -1;
    HUTCH_TRY(hutch__identity_for_access(container->document, &capture->identity, err));
    HUTCH_TRY(hutch__scratch_make(&capture->scratch, call, err));
    capture->new_layer = hutch__path("%s/" NEW_LAYER, capture->scratch.path.text);
    capture->layers_directory = hutch__layer_path(call, "");

    HUTCH_TRY(copy_upper_directory(capture, container, err));
    HUTCH_TRY(hutch__swapped_convert(call, container, capture->scratch.path.text, NEW_LAYER, err));
    const char *parent_layer = hutch__json_string(container->document, "layer");
    if (parent_layer)
        HUTCH_TRY(merge_parent_layer(capture, parent_layer, err));
    out->size_bytes = hutch__scratch_measure(call, capture->new_layer.text);
    HUTCH_TRY(flush_files(capture, err));

    HUTCH_TRY(make_reference(capture, container, &out->reference, err));
    out->directory = capture->layers_directory.text;
    out->engine_data = HUTCH_TAKE(capture);
    return 0;
}

static int commit_layer(const struct hutch__call *call, struct hutch__snapshot *snapshot,
                        hutch_error **err)
{
    const struct capture *capture = snapshot->engine_data;
    const char *source = capture->new_layer.text;
    HUTCH_TRY(hutch__layout_make_directory(call, "layers", err));
    /* To move a directory, a normal user must be able to write to it. This one has the mode of the
     * sandbox's root directory, which a command may have changed. */
    chmod(source, 0755);
    const char *layer = hutch__json_string(snapshot->reference, "layer");
    if (rename(source, hutch__layer_path(call, layer).text) < 0)
        return hutch__fail_errno(err, "cannot move '%s'", source);
    return 0;
}

static void end_capture(struct hutch__snapshot *snapshot)
{
    json_decref(snapshot->reference);
    capture_free(snapshot->engine_data);
    *snapshot = (struct hutch__snapshot){ 0 };
}

/* Layers and images are named by hex digits, so accepting only those keeps a damaged checkpoint
 * file from leading to another directory. */
static bool is_directory_name(const char *text)
{
    return hutch__text_consists_of(text, HUTCH_HEX_DIGITS, 1, SIZE_MAX);
}

static const char *find_damage(const struct hutch__call *call,
                               const struct hutch__checkpoint *checkpoint)
{
    const char *layer = hutch__json_string_or(checkpoint->document, "layer", "");
    const char *digest = hutch__json_string_or(checkpoint->document, "image", "");
    bool has_valid_image = strcmp(checkpoint->image, HUTCH_HOST_IMAGE) == 0 ||
                           is_directory_name(hutch__image_directory_name(digest));
    struct hutch__identity identity;
    if (!is_directory_name(layer) || !has_valid_image ||
        hutch__identity_of_document(checkpoint->document, &identity, NULL) < 0)
        return "a field is missing or invalid";
    if (access(hutch__layer_path(call, layer).text, F_OK) < 0)
        return "its layer is missing";
    return NULL;
}

const struct hutch__checkpoint_store hutch__embedded_checkpoints = {
    .capture = capture_layer,
    .commit = commit_layer,
    .end_capture = end_capture,
    .find_damage = find_damage,
    .release_unused = hutch__collection_release_layers,
};
