#include "config/stored.h"

#include "config/config.h"
#include "config/resolve.h"

json_t *hutch__spec_manifest_options(const struct hutch__spec *spec)
{
    json_auto_t *hashed = hutch__options_having_trait(spec->options, HUTCH_OPTION_HASHED);
    return hutch__options_redact(hashed);
}

json_t *hutch__spec_record_options(const struct hutch__spec *spec)
{
    return hutch__options_having_trait(spec->options, HUTCH_OPTION_RECORDED);
}

/* Copies the options of `layer` that have `trait` into `options`. */
static int add_layer(json_t *options, const json_t *layer, unsigned trait, hutch_error **err)
{
    if (json_object_update_new(options, hutch__options_having_trait(layer, trait)) < 0)
        return hutch__fail_memory(err);
    return 0;
}

static int set_text_if_known(json_t *options, const char *key, const char *text, hutch_error **err)
{
    if (text && json_object_set_new(options, key, json_string(text)) < 0)
        return hutch__fail_memory(err);
    return 0;
}

int hutch__spec_from_manifest(const json_t *options, struct hutch__spec **out, hutch_error **err)
{
    json_auto_t *complete = NULL;
    HUTCH_TRY(hutch__config_options(NULL, &complete, err));
    HUTCH_TRY(add_layer(complete, options, HUTCH_OPTION_HASHED, err));
    json_auto_t *given = json_object();
    return hutch__spec_resolve(complete, given, out, err);
}

/* This leaves out the defaults to save time: records are read often, and no reader needs them. */
int hutch__spec_from_record(const json_t *options, struct hutch__spec **out, hutch_error **err)
{
    json_auto_t *recorded = hutch__options_having_trait(options, HUTCH_OPTION_RECORDED);
    json_auto_t *given = json_object();
    return hutch__spec_resolve(recorded, given, out, err);
}

int hutch__manifest_options_check(const json_t *options, hutch_error **err)
{
    if (!hutch__json_string(options, "image"))
        return hutch__fail_stored_option("image", err);
    if (!hutch__json_string(options, "workingDir"))
        return hutch__fail_stored_option("workingDir", err);
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_TRY(hutch__spec_from_manifest(options, &spec, err));
    json_auto_t *known = hutch__options_having_trait(options, HUTCH_OPTION_HASHED);
    if (!known)
        return hutch__fail_memory(err);
    /* A manifest has null for each variable's value, which a user could not give. */
    json_object_del(known, "env");
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(hutch_config_new(&config, err));
    return hutch__config_load(config, known, 0, err);
}

int hutch__spec_reopen(const struct hutch__stored_sandbox *stored, const hutch_config *config,
                       struct hutch__spec **out, hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(hutch__config_options(NULL, &options, err));
    HUTCH_TRY(add_layer(options, stored->manifest_options, HUTCH_OPTION_HASHED, err));
    HUTCH_EACH_OPTION(option) {
        if (!stored->manifest_is_trusted && option->traits & HUTCH_OPTION_RECORDED &&
            option->traits & HUTCH_OPTION_HASHED)
            json_object_del(options, option->public.key);
    }
    if (stored->record)
        HUTCH_TRY(add_layer(options, stored->record->options, HUTCH_OPTION_RECORDED, err));
    HUTCH_TRY(set_text_if_known(options, "id", stored->id, err));
    HUTCH_TRY(set_text_if_known(options, "engine", stored->engine, err));
    HUTCH_TRY(set_text_if_known(options, "image", stored->image, err));
    HUTCH_TRY(set_text_if_known(options, "workingDir", stored->working_dir, err));
    HUTCH_TRY(set_text_if_known(options, "name", stored->name, err));
    json_auto_t *given = config ? json_deep_copy(config->values) : json_object();
    if (json_object_update(options, given) < 0)
        return hutch__fail_memory(err);
    return hutch__spec_resolve(options, given, out, err);
}

int hutch__spec_check_openable(const struct hutch__spec *spec, bool updates_record,
                               hutch_error **err)
{
    HUTCH_EACH_OPTION(option) {
        const char *key = option->public.key;
        if (!json_object_get(spec->given, key) || option->traits & HUTCH_OPTION_OPENABLE)
            continue;
        if (option->traits & HUTCH_OPTION_HASHED || !(option->traits & HUTCH_OPTION_RECORDED))
            return hutch__fail(err, HUTCH_EINVALID,
                               "option '%s' is fixed when a sandbox is created; leave it out here",
                               key);
        if (!updates_record)
            return hutch__fail(err, HUTCH_EINVALID,
                               "option '%s' is set by `hutch start`; leave it out here", key);
    }
    return 0;
}

static bool has_same_value(const struct hutch__option *option, const json_t *options,
                           const json_t *other_options)
{
    const json_t *one = json_object_get(options, option->public.key);
    const json_t *other = json_object_get(other_options, option->public.key);
    return one == other || json_equal(one, other);
}

bool hutch__spec_same_location(const struct hutch__spec *one, const struct hutch__spec *other)
{
    HUTCH_EACH_OPTION(option) {
        if (option->traits & HUTCH_OPTION_LOCATION &&
            !has_same_value(option, one->options, other->options))
            return false;
    }
    return true;
}

int hutch__spec_with_location(const struct hutch__spec *spec, const struct hutch__spec *model,
                              struct hutch__spec **out, hutch_error **err)
{
    json_auto_t *options = hutch__json_copy(spec->options);
    HUTCH_EACH_OPTION(option) {
        if (option->traits & HUTCH_OPTION_LOCATION)
            json_object_del(options, option->public.key);
    }
    HUTCH_TRY(add_layer(options, model->options, HUTCH_OPTION_LOCATION, err));
    return hutch__spec_resolve(options, spec->given, out, err);
}

int hutch__spec_hash(const struct hutch__spec *spec, char out[HUTCH_CONFIG_HASH_SIZE],
                     hutch_error **err)
{
    return hutch__options_hash(spec->options, out, err);
}

void hutch__spec_list_differences(const struct hutch__spec *spec, const json_t *manifest_options,
                                  struct hutch__buf *out)
{
    json_auto_t *ours = hutch__spec_manifest_options(spec);
    const struct hutch__option *image = hutch__option_of_field(spec, &spec->image.reference);
    bool takes_checkpoints_image = hutch__spec_names_checkpoint(spec) && spec->image.is_default;
    HUTCH_EACH_OPTION(option) {
        if (option == image && takes_checkpoints_image)
            continue;
        if (!has_same_value(option, ours, manifest_options))
            hutch__buf_printf(out, "%s%s", out->length ? ", " : "", option->public.key);
    }
    /* The config hashes differ, but no key does. The difference must then be in a variable's value,
     * which is the only thing that a manifest leaves out. */
    if (!out->length && spec->written.env.count)
        hutch__buf_printf(out, "a value in env");
}
