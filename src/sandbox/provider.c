/* A provider is a descriptor by which an application, such as Mastra's editor, stores a sandbox's
 * options as JSON and later builds the sandbox from them. Those options are not trusted: they may
 * choose neither the engine nor a host program. */
#include <string.h>

#include "config/config.h"

struct provider {
    hutch_provider public;
    const char *engine;
    unsigned required_traits; /* its schema offers only the options that have all of these */
};

static const struct provider providers[] = {
    { { "hutch", "Hutch Sandbox", "A long-lived OCI container on Linux, with no daemon" },
      .engine = "embedded" },
    { { "apple-container", "Apple Container Sandbox",
        "A long-lived OCI container in Apple's container runtime" },
      .engine = "apple",
      .required_traits = HUTCH_OPTION_MASTRA },
};

const hutch_provider *hutch_provider_at(size_t index)
{
    return index < HUTCH_COUNT(providers) ? &providers[index].public : NULL;
}

const hutch_provider *hutch_provider_find(const char *id)
{
    for (size_t i = 0; id && i < HUTCH_COUNT(providers); i++)
        if (strcmp(providers[i].public.id, id) == 0)
            return &providers[i].public;
    return NULL;
}

static bool is_set_only_in_code(const struct hutch__option *option)
{
    return option->public.trusted || option->traits & HUTCH_OPTION_CODE_ONLY;
}

/* Whether the schema of the provider in `context` has the option. NULL means a config file. */
static bool is_offered(const struct hutch__option *option, const void *context)
{
    const struct provider *provider = context;
    if (!provider)
        return !option->public.trusted;
    return !is_set_only_in_code(option) &&
           (option->traits & provider->required_traits) == provider->required_traits;
}

int hutch_provider_schema(const hutch_provider *provider, char **out, hutch_error **err)
{
    json_auto_t *schema = hutch__options_schema(is_offered, provider);
    return hutch__json_dump(schema, out, err);
}

int hutch_provider_create(const hutch_provider *provider, hutch_sandbox **out, const char *json,
                          size_t length, const hutch_config *fixed,
                          const hutch_sandbox_options *options, hutch_error **err)
{
    if (!provider)
        return hutch__fail(err, HUTCH_EINVALID, "no such provider; hutch_provider_at() lists them");
    json_auto_t *stored = NULL;
    HUTCH_TRY(hutch__json_parse_object(json, length, &stored, err));
    HUTCH_EACH_OPTION(option) {
        if (is_set_only_in_code(option))
            json_object_del(stored, option->public.key);
    }
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(hutch_config_new(&config, err));
    HUTCH_TRY(hutch__config_load(config, stored, 0, err));
    HUTCH_TRY(hutch_config_set(config, "engine", ((const struct provider *)provider)->engine, err));
    if (fixed)
        HUTCH_TRY(hutch_config_merge(config, fixed, err));
    return hutch_sandbox_new(out, config, options, err);
}
