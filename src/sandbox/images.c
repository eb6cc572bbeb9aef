/* The public calls on an engine's images. */
#include "base/sized.h"
#include "sandbox/sandbox.h"

/* Checks a reference as the `image` option would, which also makes a local path absolute. */
static int normalize(const char *reference, json_t **out, hutch_error **err)
{
    const struct hutch__option *option;
    json_auto_t *parsed = NULL;
    HUTCH_TRY(hutch__option_find("image", &option, err));
    HUTCH_TRY(hutch__option_parse(option, reference ? reference : "", &parsed, err));
    return hutch__option_normalize(option, parsed, out, err);
}

int hutch_image_pull(const hutch_config *config, const char *reference,
                     const hutch_pull_options *options, hutch_error **err)
{
    hutch_pull_options pull;
    json_auto_t *image = NULL;
    json_auto_t *values = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__sized_copy(&pull, sizeof(pull), options, err));
    HUTCH_TRY(normalize(reference, &image, err));
    HUTCH_TRY(hutch__config_call(config, &values, &call, err));
    call.cancel = pull.cancel;
    call.on_progress = pull.on_progress;
    call.user_data = pull.user_data;
    return call.engine->pull(&call, json_string_value(image), pull.on_image, err);
}

int hutch_image_list(const hutch_config *config, hutch_image_fn visit, void *user_data,
                     hutch_error **err)
{
    json_auto_t *values = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__config_call(config, &values, &call, err));
    call.user_data = user_data;
    return call.engine->list_images(&call, visit, err);
}

int hutch_image_remove(const hutch_config *config, const char *reference, hutch_error **err)
{
    json_auto_t *image = NULL;
    json_auto_t *values = NULL;
    struct hutch__call call;
    HUTCH_TRY(normalize(reference, &image, err));
    HUTCH_TRY(hutch__config_call(config, &values, &call, err));
    return call.engine->remove_image(&call, json_string_value(image), err);
}

int hutch_sandbox_prefetch(hutch_sandbox *sandbox, hutch_cancel *cancel, hutch_error **err)
{
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &call, err));
    return sandbox->opened || !call.engine->prefetch ? 0 : call.engine->prefetch(&call, err);
}
