#include "config/config.h"

#include <string.h>

#include "base/sized.h"
#include "config/values.h"

int hutch_config_new(hutch_config **out, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = malloc(sizeof(*config));
    if (!config)
        return hutch__fail_memory(err);
    *config = (hutch_config){ json_object(), json_array(), json_array() };
    if (!config->values || !config->files || !config->warnings)
        return hutch__fail_memory(err);
    *out = HUTCH_TAKE(config);
    return 0;
}

void hutch_config_free(hutch_config *config)
{
    if (!config)
        return;
    json_decref(config->values);
    json_decref(config->files);
    json_decref(config->warnings);
    free(config);
}

static struct hutch__path volume_target(const json_t *value)
{
    const char *text = json_string_value(value);
    return hutch__path_normalize(text, hutch__volume_path_length(text));
}

/* Removes each entry of `volumes` that has the same mount target as an entry of `newer`. It returns
 * -1 if memory runs out. */
static int remove_replaced_volumes(json_t *volumes, json_t *newer)
{
    json_auto_t *taken = json_object();
    const char *source;
    json_t *target;
    void *next;
    json_object_foreach(newer, source, target) {
        if (json_object_set(taken, volume_target(target).text, json_true()) < 0)
            return -1;
    }
    json_object_foreach_safe(volumes, next, source, target) {
        if (json_object_get(taken, volume_target(target).text))
            json_object_del(volumes, source);
    }
    return 0;
}

static int check_entry_count(const struct hutch__option *option, size_t count, hutch_error **err)
{
    if (count > HUTCH_OPTION_ENTRIES_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "option '%s': must have at most %d entries",
                           option->public.key, HUTCH_OPTION_ENTRIES_MAX);
    return 0;
}

/* A map is merged with the earlier one, and any other value replaces the earlier one. No value is
 * changed in place, so a caller can work on a shallow copy of `values` and drop it after a failure.
 */
static int merge_value(json_t *values, const struct hutch__option *option, json_t *value,
                       hutch_error **err)
{
    json_t *old = json_object_get(values, option->public.key);
    json_auto_t *merged = json_is_object(old) ? hutch__json_copy(old) : json_incref(value);
    if (json_is_object(old)) {
        if (option->type == HUTCH_TYPE_VOLUMES && remove_replaced_volumes(merged, value) < 0)
            return hutch__fail_memory(err);
        if (json_object_update(merged, value) < 0)
            return hutch__fail_memory(err);
        HUTCH_TRY(check_entry_count(option, json_object_size(merged), err));
    }
    return json_object_set(values, option->public.key, merged) < 0 ? hutch__fail_memory(err) : 0;
}

static int load_option(json_t *values, const json_t *object, const char *key, unsigned flags,
                       hutch_error **err)
{
    const struct hutch__option *option;
    HUTCH_TRY(hutch__option_find(key, &option, err));
    const json_t *value = json_object_get(object, key);
    const json_t *under_main_key = json_object_get(object, option->public.key);
    if (under_main_key && !json_equal(under_main_key, value))
        return hutch__fail(err, HUTCH_EINVALID, "'%s' is another name for '%s'; keep only one", key,
                           option->public.key);
    if (option->public.trusted && !(flags & HUTCH_CONFIG_TRUSTED))
        return hutch__fail(err, HUTCH_EINVALID,
                           "option '%s' chooses a host program, so stored config cannot set it; "
                           "pass --%s, or set it in code",
                           key, option->public.flag);
    if (json_is_null(value)) {
        json_object_del(values, option->public.key);
        return 0;
    }
    json_auto_t *normal = NULL;
    HUTCH_TRY(hutch__option_normalize(option, value, &normal, err));
    return merge_value(values, option, normal, err);
}

int hutch__config_load(hutch_config *config, const json_t *object, unsigned flags,
                       hutch_error **err)
{
    json_auto_t *updated = hutch__json_copy(config->values);
    if (!updated || !object)
        return hutch__fail_memory(err);
    /* Otherwise stored config could send a value that the caller gave to hosts of its own. */
    if (!(flags & HUTCH_CONFIG_TRUSTED) && json_object_get(object, "secrets"))
        json_object_del(updated, "secretValues");
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        /* This key is not an option. Text editors use it to find a config file's schema. */
        if (strcmp(key, "$schema") != 0)
            HUTCH_TRY(load_option(updated, object, key, flags, err));
    }
    json_decref(config->values);
    config->values = HUTCH_TAKE(updated);
    return 0;
}

/* For each secret in the list `entries`, this copies the caller's variable into the member
 * "secretValues" of `options`, unless that or `known_values` has a value for it. A variable that is
 * not set is skipped, since code may yet give the value. */
static int read_secret_variables(const json_t *entries, const json_t *known_values, json_t *options,
                                 hutch_error **err)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *text = json_string_value(json_array_get(entries, i));
        HUTCH_AUTO_FREE char *name = text ? strndup(text, strcspn(text, "@")) : strdup("");
        if (!name)
            return hutch__fail_memory(err);
        const char *value = getenv(name);
        json_t *values = json_object_get(options, "secretValues");
        if (!value || json_object_get(known_values, name) || json_object_get(values, name))
            continue;
        /* A member of the wrong type is left for the usual check to refuse. */
        if (values && !json_is_object(values))
            return 0;
        if (!values && json_object_set_new(options, "secretValues", json_object()) < 0)
            return hutch__fail_memory(err);
        if (json_object_set_new(json_object_get(options, "secretValues"), name,
                                hutch__json_text(value, strlen(value))) < 0)
            return hutch__fail_memory(err);
    }
    return 0;
}

int hutch_config_load_json(hutch_config *config, const char *json, size_t length, unsigned flags,
                           hutch_error **err)
{
    HUTCH_TRY(hutch__flags_check(flags, HUTCH_CONFIG_TRUSTED, err));
    json_auto_t *object = NULL;
    HUTCH_TRY(hutch__json_parse_object(json, length, &object, err));
    if (flags & HUTCH_CONFIG_TRUSTED)
        HUTCH_TRY(read_secret_variables(json_object_get(object, "secrets"),
                                        json_object_get(config->values, "secretValues"), object,
                                        err));
    return hutch__config_load(config, object, flags, err);
}

int hutch_config_merge(hutch_config *config, const hutch_config *over, hutch_error **err)
{
    HUTCH_TRY(hutch__config_load(config, over->values, HUTCH_CONFIG_TRUSTED, err));
    if (json_array_extend(config->files, over->files) < 0 ||
        json_array_extend(config->warnings, over->warnings) < 0)
        return hutch__fail_memory(err);
    return 0;
}

/* Adds `entry`, a list or a map with one entry, to the option's existing value. That value is
 * changed in place, since a copy for each entry would take quadratic time. This is safe because no
 * other config shares it, and a failure leaves it as it was. */
static int add_entry(json_t *values, const struct hutch__option *option, json_t *entry,
                     hutch_error **err)
{
    const char *key = option->public.key;
    json_t *old = json_object_get(values, key);
    if (json_is_array(entry)) {
        HUTCH_TRY(check_entry_count(option, json_array_size(old) + 1, err));
        return json_array_extend(old, entry) < 0 ? hutch__fail_memory(err) : 0;
    }
    const char *name = json_object_iter_key(json_object_iter(entry));
    const json_t *earlier = json_object_get(old, name);
    if (option->type == HUTCH_TYPE_VOLUMES && earlier &&
        !json_equal(earlier, json_object_get(entry, name)))
        return hutch__fail(err, HUTCH_EINVALID,
                           "option '%s': '%s' is given twice, and a host path has one place "
                           "inside; keep one",
                           key, name);
    if (!earlier)
        HUTCH_TRY(check_entry_count(option, json_object_size(old) + 1, err));
    if (json_object_update(old, entry) < 0)
        return hutch__fail_memory(err);
    return 0;
}

/* Adds an entry of `secrets`, and with it the value of the caller's variable. */
static int add_secret(hutch_config *config, json_t *entry, hutch_error **err)
{
    const json_t *earlier = json_object_get(config->values, "secrets");
    json_auto_t *options =
        json_pack("{so}", "secrets", earlier ? hutch__json_copy(earlier) : json_array());
    if (json_array_extend(json_object_get(options, "secrets"), entry) < 0)
        return hutch__fail_memory(err);
    HUTCH_TRY(read_secret_variables(entry, json_object_get(config->values, "secretValues"), options,
                                    err));
    return hutch__config_load(config, options, HUTCH_CONFIG_TRUSTED, err);
}

int hutch_config_set(hutch_config *config, const char *key, const char *text, hutch_error **err)
{
    if (!key || !text)
        return hutch__fail(err, HUTCH_EINVALID, "an option needs a key and a value, not NULL");
    const struct hutch__option *option;
    json_auto_t *parsed = NULL;
    json_auto_t *value = NULL;
    HUTCH_TRY(hutch__option_find(key, &option, err));
    HUTCH_TRY(hutch__option_parse(option, text, &parsed, err));
    HUTCH_TRY(hutch__option_normalize(option, parsed, &value, err));
    if (strcmp(option->public.key, "secrets") == 0)
        return add_secret(config, value, err);
    if (option->public.repeatable && json_object_get(config->values, option->public.key))
        return add_entry(config->values, option, value, err);
    return merge_value(config->values, option, value, err);
}

void hutch__config_make_disposable(hutch_config *config)
{
    /* With these options, the throwaway sandbox could be one that the user already has, or could be
     * kept after its use. */
    json_object_del(config->values, "id");
    json_object_del(config->values, "name");
    json_object_del(config->values, "deleteOnDestroy");
    /* The user's sandbox may be listening on these. */
    json_object_del(config->values, "publishedPorts");
    json_object_del(config->values, "publishedSockets");
    /* A sandbox without a network refuses these. */
    if (strcmp(hutch__json_string_or(config->values, "network", ""), "none") == 0) {
        json_object_del(config->values, "dns");
        json_object_del(config->values, "dnsSearch");
        json_object_del(config->values, "allowPrivate");
    }
    /* The caller may not have the values. */
    json_object_del(config->values, "secrets");
    json_object_del(config->values, "secretHeaders");
    json_object_del(config->values, "secretValues");
}

static int spell_out_working_dir(json_t *options, const struct hutch__option *option,
                                 const json_t *given, hutch_error **err)
{
    json_auto_t *volumes = hutch__json_copy(given);
    if (!volumes)
        return hutch__fail_memory(err);
    json_t *working_dir = json_object_get(options, "workingDir");
    const char *path = json_string_value(working_dir);
    for (void *i = json_object_iter(volumes); i; i = json_object_iter_next(volumes, i)) {
        if (!hutch__option_means_working_dir(option, json_string_value(json_object_iter_value(i))))
            continue;
        if (!hutch__is_mount_target(path, strlen(path)))
            return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
                                       "option '%s': nothing can be mounted at `workingDir`, "
                                       "which has ':' or '..'; give another path inside",
                                       option->public.key);
        json_object_iter_set(volumes, i, working_dir);
    }
    return json_object_set(options, option->public.key, volumes) < 0 ? hutch__fail_memory(err) : 0;
}

int hutch__options_spell_out_working_dir(json_t *options, const json_t *given, hutch_error **err)
{
    HUTCH_EACH_OPTION(option) {
        if (!(option->traits & HUTCH_OPTION_MOUNTS_AT_WORKING_DIR))
            continue;
        const json_t *volumes = json_object_get(given, option->public.key);
        if (volumes)
            HUTCH_TRY(spell_out_working_dir(options, option, volumes, err));
    }
    return 0;
}

int hutch__config_options(const hutch_config *config, json_t **out, hutch_error **err)
{
    json_auto_t *options = json_object();
    HUTCH_EACH_OPTION(option) {
        const json_t *set = config ? json_object_get(config->values, option->public.key) : NULL;
        /* A switch with no default enters the config hash only when it is on. */
        if (json_is_false(set) && !option->public.default_json)
            continue;
        if ((set || option->public.default_json) &&
            json_object_set_new(options, option->public.key,
                                set ? json_deep_copy(set) : hutch__option_default(option)) < 0)
            return hutch__fail_memory(err);
    }
    if (config)
        HUTCH_TRY(hutch__options_spell_out_working_dir(options, config->values, err));
    *out = HUTCH_TAKE(options);
    return 0;
}

json_t *hutch__options_redact(const json_t *options)
{
    json_t *copy = json_deep_copy(options);
    HUTCH_EACH_OPTION(option) {
        json_t *env =
            option->type == HUTCH_TYPE_ENV ? json_object_get(copy, option->public.key) : NULL;
        for (void *i = json_object_iter(env); i; i = json_object_iter_next(env, i))
            json_object_iter_set_new(env, i, json_null());
    }
    return copy;
}

json_t *hutch__options_having_trait(const json_t *options, unsigned trait)
{
    json_auto_t *chosen = json_object();
    HUTCH_EACH_OPTION(option) {
        if (!(option->traits & trait))
            continue;
        json_t *value = json_object_get(options, option->public.key);
        bool empty = (json_is_array(value) && !json_array_size(value)) ||
                     (json_is_object(value) && !json_object_size(value));
        if (value && !empty && json_object_set(chosen, option->public.key, value) < 0)
            return NULL;
    }
    return HUTCH_TAKE(chosen);
}

int hutch_config_to_json(const hutch_config *config, char **out, hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(hutch__config_options(config, &options, err));
    json_auto_t *redacted = hutch__options_redact(options);
    return hutch__json_dump(redacted, out, err);
}
