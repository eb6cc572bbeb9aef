#include "base/json/members.h"

#include <string.h>

#include "base/text.h"

enum { ID_DIGITS_MAX = 19 };

static const struct {
    const char *in_schema;
    const char *in_message;
} type_names[] = {
    [HUTCH_FIELD_ANY] = { NULL, "a value" },
    [HUTCH_FIELD_TEXT] = { "string", "a string with no NUL in it" },
    [HUTCH_FIELD_STRING] = { "string", "a string" },
    [HUTCH_FIELD_BYTES] = { "string", "a string of base64" },
    [HUTCH_FIELD_ID] = { "string", "a string of digits" },
    [HUTCH_FIELD_COUNT] = { "integer", "a whole number, 0 or more" },
    [HUTCH_FIELD_NUMBER] = { "number", "a number, 0 or more" },
    [HUTCH_FIELD_TIME] = { "number", "a number of milliseconds since 1970" },
    [HUTCH_FIELD_BOOLEAN] = { "boolean", "true or false" },
    [HUTCH_FIELD_OBJECT] = { "object", "an object" },
    [HUTCH_FIELD_ARRAY] = { "array", "an array" },
    [HUTCH_FIELD_REQUEST_ID] = { "string", "a string or a number" },
};

/* Skips *remaining rows, counting those of included tables, and copies the next one to *out. */
/* NOLINTNEXTLINE(misc-no-recursion): the tables are constants, and none includes itself */
static bool skip_to_field(const struct hutch__field *fields, size_t *remaining,
                          struct hutch__field *out)
{
    for (const struct hutch__field *row = fields; row && row->name; row++) {
        if (row->included) {
            if (skip_to_field(row->included, remaining, out)) {
                out->required = out->required && row->required;
                return true;
            }
        } else if (*remaining == 0) {
            *out = *row;
            return true;
        } else {
            (*remaining)--;
        }
    }
    return false;
}

/* Returns false past the last field. */
static bool field_at(const struct hutch__field *fields, size_t index, struct hutch__field *out)
{
    return skip_to_field(fields, &index, out);
}

bool hutch__fields_find(const struct hutch__field *fields, const char *name,
                        struct hutch__field *out)
{
    for (size_t i = 0; field_at(fields, i, out); i++)
        if (strcmp(out->name, name) == 0)
            return true;
    return false;
}

/* Beyond 2^53, a JSON reader that uses doubles no longer tells whole numbers apart. */
static bool is_exact_number(const json_t *value)
{
    double number = json_number_value(value);
    return json_is_number(value) && number > -0x1p53 && number < 0x1p53;
}

static bool is_count(const json_t *value)
{
    double number = json_number_value(value);
    return is_exact_number(value) && number >= 0 && number == (double)(int64_t)number;
}

static bool is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool has_type(const json_t *value, enum hutch__field_type type)
{
    switch (type) {
    case HUTCH_FIELD_TEXT:
    case HUTCH_FIELD_BYTES:
        return is_text(value);
    case HUTCH_FIELD_STRING:
        return json_is_string(value);
    case HUTCH_FIELD_ID:
        if (!is_text(value))
            return is_count(value);
        return hutch__text_consists_of(json_string_value(value), HUTCH_DIGITS, 1, ID_DIGITS_MAX);
    case HUTCH_FIELD_COUNT:
        return is_count(value);
    case HUTCH_FIELD_NUMBER:
        return json_is_number(value) && json_number_value(value) >= 0;
    case HUTCH_FIELD_TIME:
        return is_exact_number(value);
    case HUTCH_FIELD_BOOLEAN:
        return json_is_boolean(value);
    case HUTCH_FIELD_OBJECT:
        return json_is_object(value);
    case HUTCH_FIELD_ARRAY:
        return json_is_array(value);
    case HUTCH_FIELD_REQUEST_ID:
        return json_is_string(value) || json_is_number(value);
    default:
        return true;
    }
}

static bool items_have_type(json_t *container, enum hutch__field_type type)
{
    for (size_t i = 0; i < json_array_size(container); i++)
        if (!has_type(json_array_get(container, i), type))
            return false;
    for (void *i = json_object_iter(container); i; i = json_object_iter_next(container, i))
        if (!has_type(json_object_iter_value(i), type))
            return false;
    return true;
}

static int check_value(const struct hutch__field *field, json_t *value, hutch_error **err)
{
    if (!has_type(value, field->type))
        return hutch__fail_parameter(err, "'%s' must be %s", field->name,
                                     type_names[field->type].in_message);
    if (field->items && !items_have_type(value, field->items))
        return hutch__fail_parameter(err, "each value in '%s' must be %s", field->name,
                                     type_names[field->items].in_message);
    return 0;
}

static int refuse_unknown(const struct hutch__field *fields, const char *name, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf known = { 0 };
    struct hutch__field field;
    for (size_t i = 0; field_at(fields, i, &field); i++)
        hutch__buf_printf(&known, "%s%s", i ? ", " : "the parameters are ", field.name);
    return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_UNKNOWN_PARAMETER,
                               "there is no parameter '%.100s'; %s", name,
                               known.length ? hutch__buf_text(&known) : "it takes none");
}

int hutch__fields_check(const struct hutch__field *fields, json_t *object, hutch_error **err)
{
    struct hutch__field field;
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, name, value) {
        if (!hutch__fields_find(fields, name, &field))
            return refuse_unknown(fields, name, err);
        if (json_is_null(value))
            json_object_del(object, name);
        else
            HUTCH_TRY(check_value(&field, value, err));
    }
    for (size_t i = 0; field_at(fields, i, &field); i++)
        if (field.required && !json_object_get(object, field.name))
            return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_MISSING_PARAMETER,
                                       "'%s' is missing; give %s", field.name,
                                       type_names[field.type].in_message);
    return 0;
}

static json_t *read_member(enum hutch__field_type type, const void *member)
{
    if (type == HUTCH_FIELD_BOOLEAN)
        return json_boolean(*(const bool *)member);
    if (type == HUTCH_FIELD_COUNT)
        return json_integer((json_int_t)(*(const uint64_t *)member));
    if (type == HUTCH_FIELD_NUMBER)
        return json_real(*(const double *)member);
    const char *text = *(const char *const *)member;
    return text ? hutch__json_text(text, strlen(text)) : json_null();
}

json_t *hutch__fields_build(const struct hutch__field *fields, const void *source)
{
    json_auto_t *object = json_object();
    struct hutch__field field;
    for (size_t i = 0; field_at(fields, i, &field); i++) {
        json_t *value = read_member(field.type, (const char *)source + field.offset);
        if (json_is_null(value) && !field.nullable)
            continue;
        if (json_object_set_new(object, field.name, value) < 0)
            return NULL;
    }
    return HUTCH_TAKE(object);
}

/* NOLINTBEGIN(misc-no-recursion): shapes are constants, and none contains itself */

/* Gives the basic schema of a value. field_schema() adds the type of its items, its choices, and
 * whether it may be null. */
static json_t *value_schema(enum hutch__field_type type, const struct hutch__shape *shape,
                            json_t *definitions)
{
    if (shape)
        return hutch__shape_schema(shape, definitions);
    if (type == HUTCH_FIELD_REQUEST_ID)
        return json_pack("{s[ss]}", "type", "string", "number");
    json_t *schema = json_object();
    hutch__json_set_text(&schema, "type", type_names[type].in_schema);
    if (type == HUTCH_FIELD_BYTES)
        hutch__json_set_text(&schema, "contentEncoding", "base64");
    return schema;
}

static json_t *choices_json(const char *const *choices)
{
    json_auto_t *list = json_array();
    for (; *choices; choices++)
        if (json_array_append_new(list, json_string(*choices)) < 0)
            return NULL;
    return HUTCH_TAKE(list);
}

static json_t *field_schema(const struct hutch__field *field, json_t *definitions)
{
    bool is_array = field->type == HUTCH_FIELD_ARRAY;
    json_auto_t *schema = value_schema(field->type, is_array ? NULL : field->shape, definitions);
    if (field->items || (is_array && field->shape)) {
        json_t *items = value_schema(field->items, field->shape, definitions);
        if (json_object_set_new(schema, is_array ? "items" : "additionalProperties", items) < 0)
            return NULL;
    }
    if (field->choices && json_object_set_new(schema, "enum", choices_json(field->choices)) < 0)
        return NULL;
    if (field->nullable)
        schema = json_pack("{s[o{ss}]}", "anyOf", schema, "type", "null");
    if (field->description &&
        json_object_set_new(schema, "description", json_string(field->description)) < 0)
        return NULL;
    return HUTCH_TAKE(schema);
}

json_t *hutch__fields_schema(const struct hutch__field *fields, json_t *definitions)
{
    json_auto_t *properties = json_object();
    json_auto_t *required = json_array();
    struct hutch__field field;
    for (size_t i = 0; field_at(fields, i, &field); i++) {
        if (json_object_set_new(properties, field.name, field_schema(&field, definitions)) < 0)
            return NULL;
        if (field.required && json_array_append_new(required, json_string(field.name)) < 0)
            return NULL;
    }
    return json_pack("{sssOsO}", "type", "object", "properties", properties, "required", required);
}

json_t *hutch__shape_schema(const struct hutch__shape *shape, json_t *definitions)
{
    if (!shape->name)
        return hutch__fields_schema(shape->fields, definitions);
    if (!json_object_get(definitions, shape->name)) {
        json_auto_t *schema = hutch__fields_schema(shape->fields, definitions);
        if (json_object_set_new(schema, "description", json_string(shape->description)) < 0 ||
            json_object_set(definitions, shape->name, schema) < 0)
            return NULL;
    }
    return json_pack("{ss+}", "$ref", "#/$defs/", shape->name);
}

/* NOLINTEND(misc-no-recursion) */

uint64_t hutch__field_number(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    if (json_is_string(value))
        return strtoull(json_string_value(value), NULL, 10);
    return (uint64_t)json_number_value(value);
}
