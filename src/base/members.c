#include "base/members.h"

#include <string.h>

#include "base/text.h"

static const struct {
    const char *in_schema;
    const char *expected;
} types[] = {
    [HUTCH_FIELD_TEXT] = { "string", "a string with no NUL in it" },
    [HUTCH_FIELD_STRING] = { "string", "a string" },
    [HUTCH_FIELD_ID] = { "string", "a string of digits" },
    [HUTCH_FIELD_COUNT] = { "integer", "a whole number, 0 or more" },
    [HUTCH_FIELD_NUMBER] = { "number", "a number, 0 or more" },
    [HUTCH_FIELD_SWITCH] = { "boolean", "true or false" },
    [HUTCH_FIELD_OBJECT] = { "object", "an object" },
    [HUTCH_FIELD_ARRAY] = { "array", "an array" },
    [HUTCH_FIELD_KEY] = { "string", "a string or a number" },
};

/* As far as every JSON reader is exact. */
static bool is_whole(const json_t *value)
{
    double number = json_number_value(value);
    return json_is_number(value) && number > -0x1p53 && number < 0x1p53 &&
           number == (double)(int64_t)number;
}

static bool fits(enum hutch__field_type type, const json_t *value)
{
    const char *text = json_string_value(value);
    size_t length = json_string_length(value);
    bool is_count = is_whole(value) && json_number_value(value) >= 0;
    switch (type) {
    case HUTCH_FIELD_TEXT:
        return text && strlen(text) == length;
    case HUTCH_FIELD_STRING:
        return text;
    case HUTCH_FIELD_ID:
        return is_count || (length && length < 20 && strspn(text, "0123456789") == length);
    case HUTCH_FIELD_COUNT:
        return is_count;
    case HUTCH_FIELD_NUMBER:
        return json_is_number(value) && json_number_value(value) >= 0;
    case HUTCH_FIELD_KEY:
        return text || json_is_number(value);
    case HUTCH_FIELD_SWITCH:
        return json_is_boolean(value);
    default:
        return type == HUTCH_FIELD_OBJECT ? json_is_object(value) : json_is_array(value);
    }
}

static int refuse_unknown(const struct hutch__field *fields, const char *name, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf known = { 0 };
    for (const struct hutch__field *field = fields; field->name; field++)
        hutch__buf_printf(&known, "%s%s", known.length ? ", " : "", field->name);
    return hutch__fail(err, HUTCH_EINVALID, "there is no parameter '%.100s'; %s%s", name,
                       known.length ? "the parameters are " : "it takes none",
                       hutch__buf_text(&known));
}

int hutch__fields_check(const struct hutch__field *fields, json_t *object, hutch_error **err)
{
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, name, value) {
        const struct hutch__field *field = fields;
        while (field->name && strcmp(field->name, name) != 0)
            field++;
        if (!field->name)
            return refuse_unknown(fields, name, err);
        if (json_is_null(value))
            json_object_del(object, name);
        else if (!fits(field->type, value))
            return hutch__fail(err, HUTCH_EINVALID, "'%s' must be %s", name,
                               types[field->type].expected);
    }
    for (const struct hutch__field *field = fields; field->name; field++)
        if (field->required && !json_object_get(object, field->name))
            return hutch__fail(err, HUTCH_EINVALID, "'%s' is missing; give %s", field->name,
                               types[field->type].expected);
    return 0;
}

json_t *hutch__fields_schema(const struct hutch__field *fields)
{
    json_auto_t *properties = json_object();
    json_auto_t *required = json_array();
    int r = 0;
    for (const struct hutch__field *field = fields; field->name; field++) {
        r |= json_object_set_new(properties, field->name,
                                 json_pack("{ssss*}", "type", types[field->type].in_schema,
                                           "description", field->description));
        r |= field->required ? json_array_append_new(required, json_string(field->name)) : 0;
    }
    return r < 0 ? NULL
                 : json_pack("{sssOsO}", "type", "object", "properties", properties, "required",
                             required);
}

uint64_t hutch__field_number(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_string(value) ? strtoull(json_string_value(value), NULL, 10)
                                 : (uint64_t)json_number_value(value);
}
