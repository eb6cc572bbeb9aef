/* An option's value as it is spelled after its flag. */
#include <string.h>

#include "base/text.h"
#include "config/options.h"
#include "config/values.h"

static json_t *make_pair(const char *key, size_t key_length, const char *value)
{
    return json_pack("{s%s}", key, key_length, value);
}

static int parse_pair(const struct hutch__option *option, const char *text, json_t **out,
                      hutch_error **err)
{
    size_t length = strcspn(text, "=");
    const char *value = text[length] ? text + length + 1 : "";
    if (option->type == HUTCH_TYPE_ENV && !text[length]) {
        HUTCH_TRY(hutch__env_check(text, length, 0, err));
        value = getenv(text);
        if (!value)
            return hutch__fail(err, HUTCH_EINVALID,
                               "%.100s has no '=' and is not set here; export it, or write "
                               "NAME=value",
                               text);
    }
    *out = make_pair(text, length, value);
    return 0;
}

static int parse_volume(const struct hutch__option *option, const char *text, json_t **out,
                        hutch_error **err)
{
    HUTCH_TRY(hutch__volume_check_suffix(text, err));
    if (option->traits & HUTCH_OPTION_MOUNTS_AT_WORKING_DIR && *text && !strchr(text, ':')) {
        *out = json_pack("{ss}", text, HUTCH_WORKING_DIR_TARGET);
        return 0;
    }
    /* It is split from the right, since only the host path may hold a colon. */
    size_t split = hutch__volume_path_length(text);
    while (split && text[split - 1] != ':')
        split--;
    if (split < 2 || (text[split] != '/' && !hutch__option_means_working_dir(option, text + split)))
        return hutch__fail(err, HUTCH_EINVALID, "\"%.200s\" must be %s, with an absolute PATH",
                           text, option->public.value_name);
    HUTCH_AUTO_FREE char *source = strndup(text, split - 1);
    if (!source)
        return hutch__fail_memory(err);
    /* A flag always gives a host path, which must not be taken for a named volume later. */
    *out = json_pack("{s+s}", hutch__is_volume_name(source) ? "./" : "", source, text + split);
    return 0;
}

static int parse_duration(const char *text, json_t **out, hutch_error **err)
{
    uint64_t ms;
    if (!hutch__text_parse_duration(text, &ms))
        return hutch__fail(err, HUTCH_EINVALID,
                           "\"%.200s\" must be a duration with one unit, such as 500ms, 30s, 5m or "
                           "2h, and at most a year",
                           text);
    *out = json_integer((json_int_t)ms);
    return 0;
}

/* Text that is not a number or a boolean stays a string, so that normalizing refuses it and says
 * what the option expects. */
static json_t *parse_literal(const char *text)
{
    json_auto_t *literal = json_loads(text, JSON_DECODE_ANY, NULL);
    return json_is_number(literal) || json_is_boolean(literal) ? HUTCH_TAKE(literal)
                                                               : json_string(text);
}

static int parse(const struct hutch__option *option, const char *text, json_t **out,
                 hutch_error **err)
{
    switch (option->type) {
    case HUTCH_TYPE_STRING:
    case HUTCH_TYPE_SIZE:
        *out = json_string(text);
        return 0;
    case HUTCH_TYPE_LIST:
        *out = json_pack("[s]", text);
        return 0;
    case HUTCH_TYPE_LABELS:
    case HUTCH_TYPE_ENV:
        return parse_pair(option, text, out, err);
    case HUTCH_TYPE_VOLUMES:
        return parse_volume(option, text, out, err);
    case HUTCH_TYPE_DURATION:
        return parse_duration(text, out, err);
    default:
        *out = parse_literal(text);
        return 0;
    }
}

int hutch__option_parse(const struct hutch__option *option, const char *text, json_t **out,
                        hutch_error **err)
{
    int r = parse(option, text, out, err);
    if (r == 0 && !*out)
        r = hutch__fail(err, HUTCH_EINVALID, "the value is not UTF-8; convert it");
    if (r == HUTCH_EINVALID)
        hutch__error_set_reason(err, HUTCH_REASON_BAD_OPTION_VALUE);
    if (r < 0)
        return hutch__wrap(err, r, "option '%s'", option->public.key);
    return 0;
}
