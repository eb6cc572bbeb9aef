/* The methods that concern an engine as a whole: its list of sandboxes, options, providers, images,
 * checkpoints, prune and doctor. */
#include "server/describe.h"
#include "server/serve/method.h"

static int check_config(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    char hash[HUTCH_CONFIG_HASH_SIZE];
    char *text;
    HUTCH_TRY(request_config(request, &config, err));
    HUTCH_TRY(hutch_config_hash(config, hash, err));
    HUTCH_TRY(hutch_config_to_json(config, &text, err));
    return request_add_result(
        request, json_pack("{soss}", "config", parse_and_free_json(text), "configHash", hash), err);
}

static int list_options(struct request *request, hutch_error **err)
{
    json_auto_t *options = json_array();
    for (size_t i = 0; hutch_option_at(i); i++)
        if (json_array_append_new(options, option_json(hutch_option_at(i))) < 0)
            return hutch__fail_memory(err);
    return request_add_result(request, json_pack("{sO}", "options", options), err);
}

static int list_providers(struct request *request, hutch_error **err)
{
    json_auto_t *providers = json_array();
    for (size_t i = 0; hutch_provider_at(i); i++)
        if (json_array_append_new(providers, provider_json(hutch_provider_at(i))) < 0)
            return hutch__fail_memory(err);
    return request_add_result(request, json_pack("{sO}", "providers", providers), err);
}

static void add_info(void *list, const hutch_info *info)
{
    hutch__json_append(list, info_json(info));
}

static void add_image(void *list, const hutch_image *image)
{
    hutch__json_append(list, image_json(image));
}

static void add_checkpoint(void *list, const hutch_checkpoint *checkpoint)
{
    hutch__json_append(list, checkpoint_json(checkpoint));
}

static void add_check(void *list, const hutch_check *check)
{
    hutch__json_append(list, check_json(check));
}

static void add_pruned(void *list, const hutch_pruned *pruned)
{
    hutch__json_append(list, pruned_json(pruned));
}

static int list_sandboxes(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    json_auto_t *found = json_array();
    HUTCH_TRY(request_config(request, &config, err));
    HUTCH_TRY(hutch_sandbox_list(config, add_info, &found, err));
    return request_add_result(request, json_pack("{sO}", "sandboxes", found), err);
}

static int pull_image(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    json_auto_t *found = json_array();
    HUTCH_TRY(request_config(request, &config, err));
    hutch_pull_options options = { .size = sizeof(options),
                                   .cancel = request->cancel,
                                   .on_progress = request_progress,
                                   .on_image = add_image,
                                   .user_data = &found };
    HUTCH_TRY(hutch_image_pull(config, request_text(request, "image"), &options, err));
    return request_add_result(request, json_incref(json_array_get(found, 0)), err);
}

struct build {
    const struct request *request;
    json_t *image;
};

static void send_build_output(void *user_data, const void *bytes, size_t length)
{
    const struct build *build = user_data;
    request_send_output(build->request, NULL, bytes, length);
}

static void keep_built_image(void *user_data, const hutch_image *image)
{
    struct build *build = user_data;
    build->image = image_json(image);
}

static int build_image(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_CLEANUP(assignments_clear) struct assignments build_args = { 0 };
    HUTCH_TRY(request_config(request, &config, err));
    HUTCH_TRY(request_assignments(request, "buildArgs", &build_args, err));
    struct build build = { .request = request };
    hutch_build_options options = { .size = sizeof(options),
                                    .flags = request_flag(request, "noCache", HUTCH_BUILD_NO_CACHE),
                                    .file = request_text(request, "file"),
                                    .build_args = build_args.list,
                                    .target = request_text(request, "target"),
                                    .cancel = request->cancel,
                                    .on_output = send_build_output,
                                    .on_image = keep_built_image,
                                    .user_data = &build };
    HUTCH_TRY(hutch_image_build(config, request_text(request, "image"),
                                request_text(request, "directory"), &options, err));
    return request_add_result(request, build.image, err);
}

static int list_images(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    json_auto_t *found = json_array();
    HUTCH_TRY(request_config(request, &config, err));
    HUTCH_TRY(hutch_image_list(config, add_image, &found, err));
    return request_add_result(request, json_pack("{sO}", "images", found), err);
}

static int remove_image(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(request_config(request, &config, err));
    return hutch_image_remove(config, request_text(request, "image"), err);
}

static int save_checkpoint(struct request *request, hutch_error **err)
{
    json_auto_t *saved = json_array();
    hutch_checkpoint_options options = {
        .size = sizeof(options),
        .flags = request_flag(request, "withReview", HUTCH_CHECKPOINT_REVIEW),
        .cancel = request->cancel,
        .on_checkpoint = hutch__json_flag(request->params, "noSize") ? NULL : add_checkpoint,
        .user_data = &saved,
    };
    HUTCH_TRY(
        hutch_checkpoint_save_with(request->sandbox, request_text(request, "name"), &options, err));
    if (!options.on_checkpoint)
        return 0;
    return request_add_result(request, json_incref(json_array_get(saved, 0)), err);
}

static int list_checkpoints(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    json_auto_t *found = json_array();
    HUTCH_TRY(request_config(request, &config, err));
    HUTCH_TRY(hutch_checkpoint_list(config, add_checkpoint, &found, err));
    return request_add_result(request, json_pack("{sO}", "checkpoints", found), err);
}

static int remove_checkpoint(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(request_config(request, &config, err));
    return hutch_checkpoint_remove(config, request_text(request, "name"), err);
}

static int prune_engine(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    json_auto_t *found = json_array();
    HUTCH_TRY(request_config(request, &config, err));
    HUTCH_TRY(hutch_prune(config, add_pruned, &found, request->cancel, err));
    return request_add_result(request, json_pack("{sO}", "removed", found), err);
}

static int run_doctor(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    json_auto_t *found = json_array();
    HUTCH_TRY(request_config(request, &config, err));
    HUTCH_TRY(hutch_doctor(config, add_check, &found, err));
    return request_add_result(request, json_pack("{sO}", "checks", found), err);
}

const struct method engine_methods[] = {
    { .name = "sandbox.list",
      .description = "Lists the sandboxes of an engine, without their usage.",
      .params = HUTCH_FIELDS(CONFIG),
      .result = RESULT(HUTCH_REQUIRED("sandboxes", ARRAY, "Oldest first.", .shape = &info_shape)),
      .run = list_sandboxes },
    { .name = "config.check",
      .description = "Checks options, and fills in their defaults.",
      .params = HUTCH_FIELDS(CONFIG),
      .result = RESULT(
          HUTCH_REQUIRED("config", OBJECT, "The options, with null for each environment value."),
          HUTCH_REQUIRED("configHash", TEXT, "The hash that guards reconnection.")),
      .run = check_config },
    { .name = "option.list",
      .description = "Lists the options of a sandbox.",
      .result = RESULT(HUTCH_REQUIRED("options", ARRAY, "Every option.", .shape = &option_shape)),
      .run = list_options },
    { .name = "provider.list",
      .description = "Lists the providers.",
      .result =
          RESULT(HUTCH_REQUIRED("providers", ARRAY, "Every provider.", .shape = &provider_shape)),
      .run = list_providers },
    { .name = "image.pull",
      .description = "Fetches an image.",
      .params = HUTCH_FIELDS(HUTCH_REQUIRED("image", TEXT, "Its reference."), CONFIG),
      .result = &image_shape,
      .run = pull_image },
    { .name = "image.build",
      .description = "Builds a Dockerfile into an image, and sends what it prints as `output`.",
      .params = HUTCH_FIELDS(
          HUTCH_REQUIRED("image", TEXT, "The name by which the option `image` will find it."),
          HUTCH_REQUIRED("directory", TEXT, "The directory on the host that is the context."),
          HUTCH_OPTIONAL("file", TEXT,
                         "The Dockerfile's path on the host. By default the one in `directory`."),
          HUTCH_OPTIONAL("buildArgs", OBJECT, "Values for the Dockerfile's ARG lines.",
                         .items = HUTCH_FIELD_TEXT),
          HUTCH_OPTIONAL("target", TEXT, "The stage to build. By default the last one."),
          HUTCH_OPTIONAL("noCache", BOOLEAN, "Run every step again."), CONFIG, WINDOW),
      .result = &image_shape,
      .run = build_image },
    { .name = "image.list",
      .description = "Lists the images of an engine.",
      .params = HUTCH_FIELDS(CONFIG),
      .result = RESULT(HUTCH_REQUIRED("images", ARRAY, "Every image.", .shape = &image_shape)),
      .run = list_images },
    { .name = "image.remove",
      .description = "Removes an image that no sandbox needs.",
      .params = HUTCH_FIELDS(HUTCH_REQUIRED("image", TEXT, "Its reference or digest."), CONFIG),
      .run = remove_image },
    { .name = "checkpoint.save",
      .description = "Saves a sandbox's files, replacing any checkpoint of the same name.",
      .params = HUTCH_FIELDS(
          SANDBOX, HUTCH_OPTIONAL("name", TEXT, "By default the option checkpointName."),
          HUTCH_OPTIONAL("withReview", BOOLEAN, "Include the pending changes of review volumes."),
          HUTCH_OPTIONAL("noSize", BOOLEAN,
                         "Do not count the files, which is quicker. The result is then empty.")),
      .result = RESULT(HUTCH_INCLUDE_OPTIONAL(checkpoint_fields)),
      .run = save_checkpoint },
    { .name = "checkpoint.list",
      .description = "Lists the checkpoints of an engine.",
      .params = HUTCH_FIELDS(CONFIG),
      .result =
          RESULT(HUTCH_REQUIRED("checkpoints", ARRAY, "Oldest first.", .shape = &checkpoint_shape)),
      .run = list_checkpoints },
    { .name = "checkpoint.remove",
      .description = "Removes a checkpoint. Sandboxes that started from it keep their files.",
      .params = HUTCH_FIELDS(HUTCH_REQUIRED("name", TEXT, "Its name."), CONFIG),
      .run = remove_checkpoint },
    { .name = "prune",
      .description = "Removes abandoned ephemeral sandboxes, unused images and leftovers.",
      .params = HUTCH_FIELDS(CONFIG),
      .result =
          RESULT(HUTCH_REQUIRED("removed", ARRAY, "What was removed.", .shape = &pruned_shape)),
      .run = prune_engine },
    { .name = "doctor",
      .description = "Checks an engine's prerequisites, and then tries a real sandbox.",
      .params = HUTCH_FIELDS(CONFIG),
      .result = RESULT(HUTCH_REQUIRED("checks", ARRAY, "Every check.", .shape = &check_shape)),
      .run = run_doctor },
    { 0 },
};
