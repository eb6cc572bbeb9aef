/* What outlasts any one sandbox: options, providers, images, checkpoints and the machine. */
#include "server/describe.h"
#include "server/serve/method.h"

static int check_config(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    char hash[HUTCH_CONFIG_HASH_SIZE];
    char *text;
    HUTCH_TRY(request_config(request, false, &config, err));
    HUTCH_TRY(hutch_config_hash(config, hash, err));
    HUTCH_TRY(hutch_config_to_json(config, &text, err));
    return request_answer(
        request, json_pack("{soss}", "config", json_from_library(text), "configHash", hash), err);
}

static int list_options(struct request *request, hutch_error **err)
{
    json_t *options = json_array();
    const hutch_option *option;
    for (size_t i = 0; (option = hutch_option_at(i)); i++)
        json_array_append_new(options, json_pack("{ss ss sb sb}", "key", option->key, "help",
                                                 option->help, "trusted", option->trusted,
                                                 "widensAccess", option->widens_access));
    return request_answer(request, json_pack("{so}", "options", options), err);
}

static int list_providers(struct request *request, hutch_error **err)
{
    json_auto_t *providers = json_array();
    const hutch_provider *provider;
    for (size_t i = 0; (provider = hutch_provider_at(i)); i++) {
        char *schema;
        HUTCH_TRY(hutch_provider_schema(provider, &schema, err));
        json_array_append_new(providers,
                              json_pack("{ss ss ss so}", "id", provider->id, "name", provider->name,
                                        "description", provider->description, "configSchema",
                                        json_from_library(schema)));
    }
    return request_answer(request, json_pack("{sO}", "providers", providers), err);
}

static void add_info(void *list, const hutch_info *info)
{
    json_array_append_new(list, info_json(info));
}

static void add_image(void *list, const hutch_image *image)
{
    json_array_append_new(list, image_json(image));
}

static void add_checkpoint(void *list, const hutch_checkpoint *checkpoint)
{
    json_array_append_new(list, checkpoint_json(checkpoint));
}

static void add_check(void *list, const hutch_check *check)
{
    json_array_append_new(list, check_json(check));
}

static void add_pruned(void *list, const hutch_pruned *pruned)
{
    json_array_append_new(list, pruned_json(pruned));
}

/* The config of a request, and the list that its call fills. */
struct survey {
    hutch_config *config;
    json_t *found;
};

static void survey_clear(struct survey *survey)
{
    hutch_config_free(survey->config);
    json_decref(survey->found);
}

#define SURVEY(name)                                                                               \
    HUTCH_CLEANUP(survey_clear) struct survey name = { NULL, json_array() };                       \
    HUTCH_TRY(request_config(request, false, &(name).config, err))

static int list_sandboxes(struct request *request, hutch_error **err)
{
    SURVEY(survey);
    HUTCH_TRY(hutch_sandbox_list(survey.config, add_info, survey.found, err));
    return request_answer(request, json_pack("{sO}", "sandboxes", survey.found), err);
}

static int pull_image(struct request *request, hutch_error **err)
{
    SURVEY(survey);
    hutch_pull_options options = { sizeof(options), request->cancel, request_progress, add_image,
                                   survey.found };
    HUTCH_TRY(hutch_image_pull(survey.config, hutch__json_string(request->params, "image"),
                               &options, err));
    return request_answer(request, json_incref(json_array_get(survey.found, 0)), err);
}

static int list_images(struct request *request, hutch_error **err)
{
    SURVEY(survey);
    HUTCH_TRY(hutch_image_list(survey.config, add_image, survey.found, err));
    return request_answer(request, json_pack("{sO}", "images", survey.found), err);
}

static int remove_image(struct request *request, hutch_error **err)
{
    SURVEY(survey);
    return hutch_image_remove(survey.config, hutch__json_string(request->params, "image"), err);
}

static int save_checkpoint(struct request *request, hutch_error **err)
{
    json_auto_t *saved = json_array();
    HUTCH_TRY(hutch_checkpoint_save(request->sandbox, hutch__json_string(request->params, "name"),
                                    add_checkpoint, saved, request->cancel, err));
    return request_answer(request, json_incref(json_array_get(saved, 0)), err);
}

static int list_checkpoints(struct request *request, hutch_error **err)
{
    SURVEY(survey);
    HUTCH_TRY(hutch_checkpoint_list(survey.config, add_checkpoint, survey.found, err));
    return request_answer(request, json_pack("{sO}", "checkpoints", survey.found), err);
}

static int remove_checkpoint(struct request *request, hutch_error **err)
{
    SURVEY(survey);
    return hutch_checkpoint_remove(survey.config, hutch__json_string(request->params, "name"), err);
}

static int prune(struct request *request, hutch_error **err)
{
    SURVEY(survey);
    HUTCH_TRY(hutch_prune(survey.config, add_pruned, survey.found, request->cancel, err));
    return request_answer(request, json_pack("{sO}", "removed", survey.found), err);
}

static int doctor(struct request *request, hutch_error **err)
{
    SURVEY(survey);
    HUTCH_TRY(hutch_doctor(survey.config, add_check, survey.found, err));
    return request_answer(request, json_pack("{sO}", "checks", survey.found), err);
}

#define IMAGE                                                                                      \
    {                                                                                              \
        "image", HUTCH_FIELD_TEXT, true                                                            \
    }

const struct method engine_methods[] = {
    { "sandbox.list", PARAMS(CONFIG), list_sandboxes },
    { "config.check", PARAMS(CONFIG), check_config },
    { "option.list", NO_PARAMS, list_options },
    { "provider.list", NO_PARAMS, list_providers },
    { "image.pull", PARAMS(IMAGE, CONFIG), pull_image },
    { "image.list", PARAMS(CONFIG), list_images },
    { "image.remove", PARAMS(IMAGE, CONFIG), remove_image },
    { "checkpoint.save", PARAMS(SANDBOX, { "name", HUTCH_FIELD_TEXT }), save_checkpoint },
    { "checkpoint.list", PARAMS(CONFIG), list_checkpoints },
    { "checkpoint.remove", PARAMS({ "name", HUTCH_FIELD_TEXT, true }, CONFIG), remove_checkpoint },
    { "prune", PARAMS(CONFIG), prune },
    { "doctor", PARAMS(CONFIG), doctor },
    { 0 },
};
