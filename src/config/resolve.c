/* Resolving has two passes. The first copies each option into the field that its row of the table
 * names. The second derives the fields that need parsing or that depend on several options. */
#include "config/resolve.h"

#include <stddef.h>
#include <string.h>

#include "base/text.h"
#include "config/capabilities.h"
#include "config/config.h"
#include "config/values.h"

/* One allocation that the spec owns. The spec keeps them in a list, and frees them together. */
struct hutch__spec_block {
    struct hutch__spec_block *next;
    max_align_t data[];
};

void *hutch__spec_allocate(struct hutch__spec *spec, size_t count, size_t size)
{
    struct hutch__spec_block *block = calloc(1, sizeof(*block) + count * size);
    if (!block)
        return NULL;
    block->next = spec->blocks;
    spec->blocks = block;
    return block->data;
}

char *hutch__spec_copy_text(struct hutch__spec *spec, const char *text, size_t length)
{
    char *copy = hutch__spec_allocate(spec, length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

const struct hutch__pair *hutch__pair_find(const struct hutch__pair_list *pairs, const char *name)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (strcmp(pairs->items[i].name, name) == 0)
            return &pairs->items[i];
    return NULL;
}

int hutch__spec_add_variables(struct hutch__spec *spec, const struct hutch__pair *variables,
                              size_t count, hutch_error **err)
{
    struct hutch__pair_list env = {
        .items = hutch__spec_allocate(spec, count + spec->env.count, sizeof(*env.items)),
    };
    if (!env.items)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < count; i++)
        if (!hutch__pair_find(&spec->env, variables[i].name))
            env.items[env.count++] = variables[i];
    for (size_t i = 0; i < spec->env.count; i++)
        env.items[env.count++] = spec->env.items[i];
    spec->env = env;
    return 0;
}

void hutch__spec_free(struct hutch__spec *spec)
{
    if (!spec)
        return;
    while (spec->blocks) {
        struct hutch__spec_block *next = spec->blocks->next;
        free(spec->blocks);
        spec->blocks = next;
    }
    json_decref(spec->options);
    json_decref(spec->given);
    free(spec);
}

int hutch__fail_stored_option(const char *key, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ESTATE,
                       "the stored value of option '%s' is damaged; remove the sandbox with `hutch "
                       "destroy --force`, and create it again",
                       key);
}

static bool has_right_type(const struct hutch__option *option, const json_t *value)
{
    switch (option->type) {
    case HUTCH_TYPE_STRING:
        return json_is_string(value);
    case HUTCH_TYPE_SWITCH:
        return json_is_boolean(value);
    case HUTCH_TYPE_LIST:
        return json_is_array(value);
    case HUTCH_TYPE_DURATION:
    case HUTCH_TYPE_COUNT:
        return json_is_integer(value) && json_integer_value(value) >= 0;
    case HUTCH_TYPE_CPUS:
    case HUTCH_TYPE_SIZE:
        return json_is_number(value) || json_is_string(value);
    default:
        return json_is_object(value);
    }
}

static int copy_list(struct hutch__spec *spec, const struct hutch__option *option,
                     const json_t *array, struct hutch__text_list *out, hutch_error **err)
{
    out->items = hutch__spec_allocate(spec, json_array_size(array), sizeof(*out->items));
    if (!out->items)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (!text)
            return hutch__fail_stored_option(option->public.key, err);
        out->items[out->count++] = text;
    }
    return 0;
}

static int copy_pairs(struct hutch__spec *spec, const struct hutch__option *option, json_t *object,
                      struct hutch__pair_list *out, hutch_error **err)
{
    out->items = hutch__spec_allocate(spec, json_object_size(object), sizeof(*out->items));
    if (!out->items)
        return hutch__fail_memory(err);
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        bool is_redacted = option->type == HUTCH_TYPE_ENV && json_is_null(value);
        if (!json_is_string(value) && !is_redacted)
            return hutch__fail_stored_option(option->public.key, err);
        out->items[out->count++] =
            (struct hutch__pair){ .name = name, .value = json_string_value(value) };
    }
    return 0;
}

static int copy_option(struct hutch__spec *spec, const struct hutch__option *option,
                       hutch_error **err)
{
    json_t *value = json_object_get(spec->options, option->public.key);
    if (!value)
        return 0;
    if (!has_right_type(option, value))
        return hutch__fail_stored_option(option->public.key, err);
    void *field = (char *)spec + option->field;
    switch (option->type) {
    case HUTCH_TYPE_STRING:
        *(const char **)field = json_string_value(value);
        return 0;
    case HUTCH_TYPE_SWITCH:
        *(bool *)field = json_is_true(value);
        return 0;
    case HUTCH_TYPE_DURATION:
    case HUTCH_TYPE_COUNT:
        *(uint64_t *)field = (uint64_t)json_integer_value(value);
        return 0;
    case HUTCH_TYPE_CPUS:
        *(double *)field = hutch__cpu_count(value);
        return 0;
    case HUTCH_TYPE_SIZE:
        *(uint64_t *)field = hutch__size_bytes(value);
        return 0;
    case HUTCH_TYPE_LIST:
        return copy_list(spec, option, value, field, err);
    default:
        return copy_pairs(spec, option, value, field, err);
    }
}

static int fall_back_to_environment(struct hutch__spec *spec, const char **field,
                                    const char *variable, hutch_error **err)
{
    const char *value = getenv(variable);
    if (*field || !value || !*value)
        return 0;
    *field = hutch__spec_copy_text(spec, value, strlen(value));
    return *field ? 0 : hutch__fail_memory(err);
}

static int resolve_engine_and_transport(struct hutch__spec *spec, hutch_error **err)
{
    const char *variable = getenv("HUTCH_TRANSPORT");
    if (variable && !hutch__text_is_one_of(variable, "", "link", "exec", NULL))
        return hutch__fail(err, HUTCH_EINVALID, "HUTCH_TRANSPORT must be link or exec");
    HUTCH_TRY(fall_back_to_environment(spec, &spec->engine, "HUTCH_ENGINE", err));
    HUTCH_TRY(fall_back_to_environment(spec, &spec->transport, "HUTCH_TRANSPORT", err));
    spec->wants_exec_transport = spec->transport && strcmp(spec->transport, "exec") == 0;
    return 0;
}

static bool has_default_value(const struct hutch__spec *spec, const void *field)
{
    const struct hutch__option *option = hutch__option_of_field(spec, field);
    return hutch__option_is_default(option, json_object_get(spec->options, option->public.key));
}

static void resolve_image(struct hutch__spec *spec)
{
    struct hutch__image_spec *image = &spec->image;
    image->is_host = image->reference && strcmp(image->reference, HUTCH_HOST_IMAGE) == 0;
    image->is_default = has_default_value(spec, &image->reference);
}

static int resolve_platform(struct hutch__spec *spec, hutch_error **err)
{
    struct hutch__platform_spec *platform = &spec->platform;
    if (!platform->text) {
        platform->os = spec->written.os;
        platform->arch = spec->written.arch;
        return 0;
    }
    char *rest = hutch__spec_copy_text(spec, platform->text, strlen(platform->text));
    if (!rest)
        return hutch__fail_memory(err);
    platform->os = strsep(&rest, "/");
    platform->arch = strsep(&rest, "/");
    platform->variant = rest;
    return 0;
}

static int resolve_user(struct hutch__spec *spec, hutch_error **err)
{
    struct hutch__user_spec *user = &spec->user;
    if (!user->text)
        return 0;
    char *rest = hutch__spec_copy_text(spec, user->text, strlen(user->text));
    if (!rest)
        return hutch__fail_memory(err);
    user->name = strsep(&rest, ":");
    user->group = rest;
    user->is_caller = strcmp(user->text, "host") == 0;
    return 0;
}

static void resolve_capabilities(struct hutch__capability_set *set)
{
    for (size_t i = 0; i < set->names.count; i++) {
        uint64_t bits = hutch__capability_bits(set->names.items[i]);
        if (bits == UINT64_MAX)
            set->has_all = true;
        else
            set->bits |= bits;
    }
}

static void resolve_storage(struct hutch__spec *spec)
{
    struct hutch__kubernetes_spec *kubernetes = &spec->kubernetes;
    const char *written = spec->written.storage;
    if (!written)
        return;
    kubernetes->storage_is_none = strcmp(written, "none") == 0;
    if (kubernetes->storage_is_none)
        return;
    kubernetes->storage = written;
    const char *unit = written + strspn(written, HUTCH_DIGITS ".");
    /* The option accepts "K", but Kubernetes has only k and Ki, so "K" counts as no unit. */
    kubernetes->storage_has_unit = *unit && strcmp(unit, "K") != 0;
}

int hutch__spec_resolve(json_t *options, json_t *given, struct hutch__spec **out, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = calloc(1, sizeof(*spec));
    if (!spec || !options || !given)
        return hutch__fail_memory(err);
    spec->options = json_incref(options);
    spec->given = json_incref(given);
    HUTCH_EACH_OPTION(option)
        HUTCH_TRY(copy_option(spec, option, err));

    HUTCH_TRY(resolve_engine_and_transport(spec, err));
    resolve_image(spec);
    HUTCH_TRY(resolve_platform(spec, err));
    spec->command_is_default = has_default_value(spec, &spec->command);
    HUTCH_TRY(resolve_user(spec, err));
    HUTCH_TRY(hutch__mounts_resolve(spec, err));
    spec->env = spec->written.env;
    HUTCH_TRY(hutch__network_resolve(spec, err));
    HUTCH_TRY(hutch__secrets_resolve(spec, err));
    resolve_capabilities(&spec->added_capabilities);
    resolve_capabilities(&spec->dropped_capabilities);
    resolve_storage(spec);
    *out = HUTCH_TAKE(spec);
    return 0;
}

int hutch__spec_new(const hutch_config *config, struct hutch__spec **out, hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(hutch__config_options(config, &options, err));
    json_auto_t *given = config ? json_deep_copy(config->values) : json_object();
    return hutch__spec_resolve(options, given, out, err);
}

int hutch__spec_copy(const struct hutch__spec *spec, struct hutch__spec **out, hutch_error **err)
{
    return hutch__spec_resolve(spec->options, spec->given, out, err);
}

/* Copies the spec with the option of `field` set to `value`, or unset if `is_set` is false. It
 * takes ownership of `value`. */
static int copy_with(const struct hutch__spec *spec, const void *field, bool is_set, json_t *value,
                     struct hutch__spec **out, hutch_error **err)
{
    const char *key = hutch__option_of_field(spec, field)->public.key;
    json_auto_t *new_value = value;
    json_auto_t *options = hutch__json_copy(spec->options);
    if (!is_set)
        json_object_del(options, key);
    else if (json_object_set(options, key, new_value) < 0)
        return hutch__fail_memory(err);
    return hutch__spec_resolve(options, spec->given, out, err);
}

int hutch__spec_with_text(const struct hutch__spec *spec, const char *const *field,
                          const char *text, struct hutch__spec **out, hutch_error **err)
{
    return copy_with(spec, field, text != NULL, json_string(text), out, err);
}

int hutch__spec_with_number(const struct hutch__spec *spec, const uint64_t *field, uint64_t number,
                            struct hutch__spec **out, hutch_error **err)
{
    return copy_with(spec, field, number != 0, json_integer((json_int_t)number), out, err);
}

bool hutch__spec_was_given(const struct hutch__spec *spec, const void *field)
{
    return json_object_get(spec->given, hutch__option_of_field(spec, field)->public.key);
}

bool hutch__spec_equal(const struct hutch__spec *one, const struct hutch__spec *other)
{
    return json_equal(one->options, other->options);
}

json_t *hutch__spec_to_json(const struct hutch__spec *spec)
{
    return hutch__options_redact(spec->options);
}
