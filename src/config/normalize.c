/* Checks an option's value and puts it in normal form, whether it came from JSON or from a flag. */
#include <string.h>

#include "base/text.h"
#include "config/options.h"
#include "config/values.h"

enum {
    STRING_MAX = 2048,          /* bytes of an ordinary string */
    TEXT_MAX = (128 << 10) - 1, /* bytes of a string with HUTCH_OPTION_ANY_TEXT */
    COUNT_MAX = 1 << 22,
};

#define SIZE_EXPECTED "a size above zero, such as \"512M\" or \"2G\""

static const char *type_name(const json_t *value)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    return names[json_typeof(value)];
}

static int refuse_type(const json_t *value, const char *expected, hutch_error **err)
{
    return hutch__fail(err, HUTCH_EINVALID, "must be %s, not %s", expected, type_name(value));
}

static int refuse(const json_t *value, const char *expected, hutch_error **err)
{
    if (json_is_string(value))
        return hutch__fail(err, HUTCH_EINVALID, "\"%.200s\" must be %s", json_string_value(value),
                           expected);
    if (json_is_number(value))
        return hutch__fail(err, HUTCH_EINVALID, "%g must be %s", json_number_value(value),
                           expected);
    return refuse_type(value, expected, err);
}

static int set_output(json_t *value, json_t **out, hutch_error **err)
{
    *out = value;
    return value ? 0 : hutch__fail_memory(err);
}

static int normalize_string(const struct hutch__option *option, const json_t *value, json_t **out,
                            hutch_error **err)
{
    const char *text = json_string_value(value);
    if (!text)
        return refuse_type(value, "a string", err);
    bool any_text = option->traits & HUTCH_OPTION_ANY_TEXT;
    if (option->traits & HUTCH_OPTION_NEVER_QUOTED &&
        (strlen(text) > STRING_MAX || !option->accepts(text)))
        return hutch__fail(err, HUTCH_EINVALID, "each entry must be %s", option->expected);
    if (strlen(text) > (any_text ? TEXT_MAX : STRING_MAX))
        return refuse(value, any_text ? "under 128 KiB" : "at most 2048 bytes long", err);
    bool matches = true;
    if (option->pattern)
        HUTCH_TRY(hutch__pattern_match(option->pattern, text, &matches, err));
    if (!matches || (option->accepts && !option->accepts(text)))
        return refuse(value, option->expected, err);
    if (!any_text && (!*text || *text == '-' || hutch__has_control(text)))
        return refuse(value, "one line that is not empty and does not start with '-'", err);
    if (option->make_absolute)
        return option->make_absolute(text, out, err);
    return set_output(json_string(text), out, err);
}

static int normalize_list(const struct hutch__option *option, const json_t *value, json_t **out,
                          hutch_error **err)
{
    if (!json_is_array(value))
        return refuse_type(value, "a list of strings", err);
    json_auto_t *list = json_array();
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = NULL;
        if (!json_is_string(json_array_get(value, i)))
            return hutch__fail(err, HUTCH_EINVALID, "entry %zu must be a string; put it in quotes",
                               i + 1);
        HUTCH_TRY(normalize_string(option, json_array_get(value, i), &item, err));
        if (json_array_append_new(list, item) < 0)
            return hutch__fail_memory(err);
    }
    return set_output(HUTCH_TAKE(list), out, err);
}

/* A bare name in `volumes` stays as it is, because it is a named volume, as in Mastra's class.
 * Flags and config files mean a host path by it, and have put "./" before it by now. */
static int normalize_source(const struct hutch__option *option, const char *source, json_t **out,
                            hutch_error **err)
{
    if (strcmp(option->public.key, "volumes") == 0 && hutch__is_volume_name(source))
        return set_output(json_string(source), out, err);
    return hutch__make_absolute_path(source, out, err);
}

static int add_volume(const struct hutch__option *option, json_t *map, const char *source,
                      const json_t *target, hutch_error **err)
{
    const char *text = json_string_value(target);
    if (!*source || strlen(source) > STRING_MAX || hutch__has_control(source))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the host path \"%.200s\" must be one line of 1 to 2048 bytes", source);
    HUTCH_TRY(hutch__volume_check_suffix(text, err));
    if (!hutch__is_mount_target(text, hutch__volume_path_length(text)) &&
        !hutch__option_means_working_dir(option, text))
        return refuse(
            target, "an absolute path with no ':' or '..', which only :ro or :rw may follow", err);
    json_auto_t *key = NULL;
    HUTCH_TRY(normalize_source(option, source, &key, err));
    if (json_object_get(map, json_string_value(key)))
        return hutch__fail(err, HUTCH_EINVALID, "'%s' is given twice; keep one",
                           json_string_value(key));
    return json_object_set_new(map, json_string_value(key), json_string(text)) < 0
               ? hutch__fail_memory(err)
               : 0;
}

static int add_entry(const struct hutch__option *option, json_t *map, const char *key,
                     const json_t *entry, hutch_error **err)
{
    if (option->type == HUTCH_TYPE_ENV)
        HUTCH_TRY(hutch__env_check(key, strlen(key), json_string_length(entry), err));
    if (!json_is_string(entry))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the value of \"%.100s\" must be a string; put it in quotes", key);
    if (option->type == HUTCH_TYPE_VOLUMES)
        return add_volume(option, map, key, entry, err);
    if (option->type == HUTCH_TYPE_LABELS &&
        (!*key || *key == '-' || strchr(key, '=') || hutch__has_control(key) ||
         strlen(key) + json_string_length(entry) > STRING_MAX))
        return hutch__fail(err, HUTCH_EINVALID,
                           "\"%.100s\" must be a name with no '=' and no leading '-', and at most "
                           "2048 bytes with its value",
                           key);
    return json_object_set_new(map, key, json_deep_copy(entry)) < 0 ? hutch__fail_memory(err) : 0;
}

static int normalize_map(const struct hutch__option *option, const json_t *value, json_t **out,
                         hutch_error **err)
{
    if (!json_is_object(value))
        return refuse_type(value,
                           option->type == HUTCH_TYPE_VOLUMES
                               ? "an object such as {\"/host/path\": \"/workspace\"}"
                               : "an object such as {\"NAME\": \"value\"}",
                           err);
    json_auto_t *map = json_object();
    const char *key;
    json_t *entry;
    json_object_foreach((json_t *)value, key, entry)
        HUTCH_TRY(add_entry(option, map, key, entry, err));
    return set_output(HUTCH_TAKE(map), out, err);
}

static bool is_whole(double number)
{
    return number == (double)(json_int_t)number;
}

static int normalize_integer(const json_t *value, double least, double most, const char *expected,
                             json_t **out, hutch_error **err)
{
    double number = json_number_value(value);
    if (!json_is_number(value) || number < least || number > most || !is_whole(number))
        return refuse(value, expected, err);
    return set_output(json_integer((json_int_t)number), out, err);
}

static int normalize_cpus(const struct hutch__option *option, const json_t *value, json_t **out,
                          hutch_error **err)
{
    const char *text = json_string_value(value);
    json_auto_t *parsed = NULL;
    if (text && hutch__text_consists_of(text, HUTCH_DIGITS ".", 1, SIZE_MAX))
        parsed = json_loads(text, JSON_DECODE_ANY, NULL);
    double number = json_number_value(text ? parsed : value);
    if (number < 0.01 || number > 4096)
        return refuse(value, option->expected, err);
    /* JavaScript writes 2.0 as 2, and the config hash must match the one that Mastra computes. */
    if (!text && is_whole(number))
        return set_output(json_integer((json_int_t)number), out, err);
    return set_output(json_deep_copy(value), out, err);
}

static int normalize_size(const json_t *value, json_t **out, hutch_error **err)
{
    const char *text = json_string_value(value);
    if (!text)
        return normalize_integer(value, 1, 1e15, SIZE_EXPECTED, out, err);
    static struct hutch__pattern size = {
        .source = "[0-9]{1,15}(\\.[0-9]{1,9})?([bB]|[kKmMgGtTpP]([iI]?[bB])?)?"
    };
    bool matches;
    HUTCH_TRY(hutch__pattern_match(&size, text, &matches, err));
    if (!matches || hutch__size_parse(text) == 0)
        return refuse(value, SIZE_EXPECTED, err);
    return set_output(json_string(text), out, err);
}

static int normalize(const struct hutch__option *option, const json_t *value, json_t **out,
                     hutch_error **err)
{
    if (json_array_size(value) > HUTCH_OPTION_ENTRIES_MAX ||
        json_object_size(value) > HUTCH_OPTION_ENTRIES_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "must have at most %d entries",
                           HUTCH_OPTION_ENTRIES_MAX);
    switch (option->type) {
    case HUTCH_TYPE_STRING:
        return normalize_string(option, value, out, err);
    case HUTCH_TYPE_SWITCH:
        return json_is_boolean(value) ? set_output(json_boolean(json_is_true(value)), out, err)
                                      : refuse_type(value, "true or false", err);
    case HUTCH_TYPE_LIST:
        return normalize_list(option, value, out, err);
    case HUTCH_TYPE_DURATION:
        return normalize_integer(value, 0, HUTCH_DURATION_MAX_MS,
                                 "a whole number of milliseconds, unquoted, from 0 to a year", out,
                                 err);
    case HUTCH_TYPE_COUNT:
        return normalize_integer(value, 1, COUNT_MAX, "a whole number from 1 to 4194304", out, err);
    case HUTCH_TYPE_CPUS:
        return normalize_cpus(option, value, out, err);
    case HUTCH_TYPE_SIZE:
        return normalize_size(value, out, err);
    default:
        return normalize_map(option, value, out, err);
    }
}

int hutch__option_normalize(const struct hutch__option *option, const json_t *value, json_t **out,
                            hutch_error **err)
{
    int r = normalize(option, value, out, err);
    if (r == HUTCH_EINVALID)
        hutch__error_set_reason(err, HUTCH_REASON_BAD_OPTION_VALUE);
    return r < 0 ? hutch__wrap(err, r, "option '%s'", option->public.key) : 0;
}
