#include "config/options.h"

static json_t *type_schema(const struct hutch__option *option)
{
    switch (option->type) {
    case HUTCH_TYPE_STRING:
        return json_pack("{ss}", "type", "string");
    case HUTCH_TYPE_SWITCH:
        return json_pack("{ss}", "type", "boolean");
    case HUTCH_TYPE_LIST:
        return json_pack("{sss{ss}}", "type", "array", "items", "type", "string");
    case HUTCH_TYPE_DURATION:
        return json_pack("{sssi}", "type", "integer", "minimum", 0);
    case HUTCH_TYPE_COUNT:
        return json_pack("{sssi}", "type", "integer", "minimum", 1);
    case HUTCH_TYPE_CPUS:
    case HUTCH_TYPE_SIZE:
        return json_pack("{s[ss]}", "type", "number", "string");
    default:
        return json_pack("{sss{ss}}", "type", "object", "additionalProperties", "type", "string");
    }
}

static json_t *property(const struct hutch__option *option)
{
    json_auto_t *schema = type_schema(option);
    json_t *description = json_sprintf("%s%s", option->public.help,
                                       option->public.widens_access ? " Widens access." : "");
    if (json_object_set_new(schema, "description", description) < 0 ||
        (option->public.default_json &&
         json_object_set_new(schema, "default", hutch__option_default(option)) < 0) ||
        (option->type == HUTCH_TYPE_STRING && option->pattern &&
         json_object_set_new(schema, "pattern", json_sprintf("^(%s)$", option->pattern->source)) <
             0))
        return NULL;
    return HUTCH_TAKE(schema);
}

json_t *hutch__options_schema(bool (*offered)(const struct hutch__option *option,
                                              const void *context),
                              const void *context)
{
    json_auto_t *properties = json_object();
    HUTCH_EACH_OPTION(option) {
        if (offered(option, context) &&
            json_object_set_new(properties, option->public.key, property(option)) < 0)
            return NULL;
    }
    return json_pack("{sssssOsb}", "$schema", "http://json-schema.org/draft-07/schema#", "type",
                     "object", "properties", properties, "additionalProperties", false);
}
