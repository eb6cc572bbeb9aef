/* The public calls on an engine's images. */
#include <string.h>

#include "base/digest.h"
#include "base/sized.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "config/config.h"
#include "sandbox/sandbox.h"

/* Checks a reference as the `image` option would, which also makes a local path absolute. */
static int resolve_image(const char *reference, struct hutch__spec **out, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(hutch_config_new(&config, err));
    HUTCH_TRY(hutch_config_set(config, "image", reference ? reference : "", err));
    return hutch__spec_new(config, out, err);
}

int hutch_image_pull(const hutch_config *config, const char *reference,
                     const hutch_pull_options *options, hutch_error **err)
{
    hutch_pull_options pull;
    HUTCH_AUTO(hutch__spec) image_spec = NULL;
    HUTCH_AUTO(hutch__spec) spec = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__sized_copy(&pull, sizeof(pull), options, err));
    HUTCH_TRY(resolve_image(reference, &image_spec, err));
    HUTCH_TRY(hutch__config_call(config, &spec, &call, err));
    call.cancel = pull.cancel;
    call.on_progress = pull.on_progress;
    call.user_data = pull.user_data;
    return call.engine->pull(&call, image_spec->image.reference, pull.on_image, err);
}

struct build_progress {
    const hutch_build_options *options;
    struct hutch__hex last_step; /* its hash */
};

/* What hutch does around the builder, such as a pull, is a line of the build's output. */
static void print_progress(void *user_data, const char *step, uint64_t bytes)
{
    (void)bytes;
    struct build_progress *progress = user_data;
    struct hutch__hex hash = hutch__sha256(step, strlen(step));
    if (strcmp(hash.text, progress->last_step.text) == 0)
        return;
    progress->last_step = hash;
    HUTCH_AUTO_FREE char *line = hutch__text_format("%s\n", step);
    if (line)
        progress->options->on_output(progress->options->user_data, line, strlen(line));
}

static int resolve_path(const char *path, char **out, hutch_error **err)
{
    struct hutch__path absolute;
    HUTCH_TRY(hutch__path_absolute(path, &absolute, err));
    *out = strdup(absolute.text);
    return *out ? 0 : hutch__fail_memory(err);
}

static int build_image(const struct hutch__call *call, const char *reference, const char *directory,
                       const hutch_build_options *options, hutch_error **err)
{
    HUTCH_AUTO_FREE char *context = NULL;
    HUTCH_AUTO_FREE char *file = NULL;
    HUTCH_TRY(resolve_path(directory, &context, err));
    HUTCH_TRY(resolve_path(
        options->file ? options->file : hutch__path("%s/Dockerfile", context).text, &file, err));
    const struct hutch__build_request request = {
        .reference = reference, .directory = context, .file = file, .options = options
    };
    return call->engine->build_image(call, &request, err);
}

int hutch_image_build(const hutch_config *config, const char *reference, const char *directory,
                      const hutch_build_options *options, hutch_error **err)
{
    hutch_build_options build;
    HUTCH_AUTO(hutch__spec) spec = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__sized_copy(&build, sizeof(build), options, err));
    HUTCH_TRY(hutch__flags_check(build.flags, HUTCH_BUILD_NO_CACHE, err));
    if (!reference || !*reference || !directory || !*directory)
        return hutch__fail(err, HUTCH_EINVALID, "a build needs a name and a directory");
    HUTCH_TRY(hutch__config_call(config, &spec, &call, err));
    if (!call.engine->build_image)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the %s engine cannot build images; build the image with another "
                           "engine, and push it to a registry that this one can pull from",
                           call.engine->name);
    call.cancel = build.cancel;
    struct build_progress progress = { .options = &build };
    if (build.on_output) {
        call.on_progress = print_progress;
        call.user_data = &progress;
    }
    int r = build_image(&call, reference, directory, &build, err);
    if (r == 0 || r == HUTCH_ECANCELLED)
        return r;
    return hutch__wrap(err, r, "cannot build image '%.300s'", reference);
}

int hutch_image_list(const hutch_config *config, hutch_image_fn visit, void *user_data,
                     hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__config_call(config, &spec, &call, err));
    call.user_data = user_data;
    return call.engine->list_images(&call, visit, err);
}

int hutch_image_remove(const hutch_config *config, const char *reference, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) image_spec = NULL;
    HUTCH_AUTO(hutch__spec) spec = NULL;
    struct hutch__call call;
    HUTCH_TRY(resolve_image(reference, &image_spec, err));
    HUTCH_TRY(hutch__config_call(config, &spec, &call, err));
    return call.engine->remove_image(&call, image_spec->image.reference, err);
}

int hutch_sandbox_prefetch(hutch_sandbox *sandbox, hutch_cancel *cancel, hutch_error **err)
{
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &call, err));
    return sandbox->opened ? 0 : hutch__checkpoint_prefetch_image(&call, err);
}
