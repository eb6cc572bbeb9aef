#include "workspace/arguments.h"

#include <string.h>

#include "base/text.h"

/* The names that other agents' tools have for the same things, out of which models write these. */
static const struct {
    const char *synonym;
    const char *name;
} synonyms[] = {
    { "file_path", "path" },
    { "filepath", "path" },
    { "filename", "path" },
    { "file", "path" },
    { "dir_path", "path" },
    { "directory", "path" },
    { "cmd", "command" },
    { "workdir", "cwd" },
    { "working_directory", "cwd" },
    { "dir_path", "cwd" },
    { "directory", "cwd" },
    { "run_in_background", "background" },
    { "is_background", "background" },
    { "tty", "terminal" },
    { "pty", "terminal" },
    { "process_id", "pid" },
    { "text", "input" },
    { "text", "content" },
    { "contents", "content" },
    { "old_str", "old_string" },
    { "old_text", "old_string" },
    { "new_str", "new_string" },
    { "new_text", "new_string" },
    { "query", "pattern" },
    { "regex", "pattern" },
    { "include", "glob" },
};

/* Clients add these keys to every tool, for their own use, and pass them on. Gemini CLI orders
 * calls by the first. */
static bool is_for_the_client(const char *name)
{
    return *name == '_' ||
           hutch__text_is_one_of(name, "wait_for_previous", "description", "explanation", "reason",
                                 "justification", "intent", "task_progress", "tool_call_id", NULL);
}

/* Writes `replaceAll` as `replace_all`. */
static void to_snake_case(const char *name, struct hutch__buf *out)
{
    for (const char *next = name; *next; next++) {
        if (*next >= 'A' && *next <= 'Z')
            hutch__buf_printf(out, "%s%c", next > name ? "_" : "", *next - 'A' + 'a');
        else
            hutch__buf_append(out, next, 1);
    }
}

static bool find_meant_field(const struct hutch__field *fields, const char *name,
                             struct hutch__field *out)
{
    if (hutch__fields_find(fields, name, out))
        return true;
    for (size_t i = 0; i < HUTCH_COUNT(synonyms); i++) {
        if (strcmp(name, synonyms[i].synonym) == 0 &&
            hutch__fields_find(fields, synonyms[i].name, out))
            return true;
    }
    return false;
}

/* Gives the value that a string stands for, or NULL if it stands for none. */
static int parse_string(const struct hutch__field *field, const char *text, json_t **out,
                        hutch_error **err)
{
    uint64_t ms;
    if (strcmp(field->name, "timeout") == 0 && hutch__text_parse_duration(text, &ms))
        *out = json_real((double)ms / 1000);
    else if (hutch__text_is_one_of(text, "True", "False", NULL))
        *out = json_boolean(*text == 'T');
    else
        return hutch__json_parse(text, strlen(text), JSON_DECODE_ANY | JSON_ALLOW_NUL, out, NULL,
                                 err);
    return *out ? 0 : hutch__fail_memory(err);
}

static bool takes_string(const struct hutch__field *field)
{
    return field->type == HUTCH_FIELD_TEXT || field->type == HUTCH_FIELD_STRING ||
           field->type == HUTCH_FIELD_ID;
}

/* A model that must give every parameter leaves those that it does not mean empty. An empty STRING
 * is content, and so it means something. */
static bool is_left_empty(const struct hutch__field *field, const json_t *value)
{
    return json_is_string(value) && json_string_length(value) == 0 && !field->required &&
           field->type != HUTCH_FIELD_STRING;
}

/* Gives a new reference to `value`, or to what it plainly means as a value of `field`. */
static int convert_value(const struct hutch__field *field, json_t *value, json_t **out,
                         hutch_error **err)
{
    if (json_is_string(value) && !takes_string(field)) {
        HUTCH_TRY(parse_string(field, json_string_value(value), out, err));
        if (!*out)
            *out = json_incref(value);
    } else if (json_is_integer(value) && takes_string(field)) {
        *out = json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_integer(value) && field->type == HUTCH_FIELD_BOOLEAN &&
               (json_integer_value(value) == 0 || json_integer_value(value) == 1)) {
        *out = json_boolean(json_integer_value(value));
    } else if (json_is_object(value) && field->type == HUTCH_FIELD_ARRAY) {
        *out = json_pack("[O]", value);
    } else {
        *out = json_incref(value);
    }
    return *out ? 0 : hutch__fail_memory(err);
}

/* NOLINTBEGIN(misc-no-recursion): the shapes are constants, and none contains itself */

static int convert_object(const struct hutch__field *fields, json_t *given, json_t **out,
                          hutch_error **err);

static int convert_items(const struct hutch__shape *shape, json_t *array, hutch_error **err)
{
    size_t index;
    json_t *item;
    json_array_foreach(array, index, item) {
        json_t *converted;
        if (!json_is_object(item))
            continue;
        HUTCH_TRY(convert_object(shape->fields, item, &converted, err));
        if (json_array_set_new(array, index, converted) < 0)
            return hutch__fail_memory(err);
    }
    return 0;
}

static int add_member(const struct hutch__field *fields, const char *given_name, json_t *value,
                      json_t *object, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf name = { 0 };
    to_snake_case(given_name, &name);
    if (name.failed)
        return hutch__fail_memory(err);
    struct hutch__field field;
    if (!find_meant_field(fields, hutch__buf_text(&name), &field)) {
        if (is_for_the_client(hutch__buf_text(&name)))
            return 0;
        /* The check that follows refuses it. */
        return json_object_set(object, given_name, value) < 0 ? hutch__fail_memory(err) : 0;
    }
    if (json_is_null(value) || is_left_empty(&field, value))
        return 0;
    json_auto_t *converted = NULL;
    HUTCH_TRY(convert_value(&field, value, &converted, err));
    if (field.shape)
        HUTCH_TRY(convert_items(field.shape, converted, err));
    const json_t *earlier = json_object_get(object, field.name);
    if (earlier && !json_equal(earlier, converted))
        return hutch__fail_parameter(err, "'%s' is given twice, under two names; give it once",
                                     field.name);
    return json_object_set(object, field.name, converted) < 0 ? hutch__fail_memory(err) : 0;
}

static int convert_object(const struct hutch__field *fields, json_t *given, json_t **out,
                          hutch_error **err)
{
    json_auto_t *object = json_object();
    if (!object)
        return hutch__fail_memory(err);
    const char *name;
    json_t *value;
    json_object_foreach(given, name, value) {
        HUTCH_TRY(add_member(fields, name, value, object, err));
    }
    *out = HUTCH_TAKE(object);
    return 0;
}

/* NOLINTEND(misc-no-recursion) */

static int parse_object(const char *json, size_t length, json_t **out, hutch_error **err)
{
    if (!length) {
        *out = json_object();
        return *out ? 0 : hutch__fail_memory(err);
    }
    json_error_t syntax_error;
    HUTCH_TRY(
        hutch__json_parse(json, length, JSON_ALLOW_NUL | JSON_DECODE_ANY, out, &syntax_error, err));
    if (!*out)
        return hutch__fail(err, HUTCH_EINVALID, "the arguments must be a JSON object: %s",
                           syntax_error.text);
    if (!json_is_object(*out))
        return hutch__fail(err, HUTCH_EINVALID, "the arguments must be a JSON object");
    return 0;
}

int hutch__arguments_read(const struct hutch__field *fields, const char *json, size_t length,
                          json_t **out, hutch_error **err)
{
    json_auto_t *given = NULL;
    HUTCH_TRY(parse_object(json, length, &given, err));
    HUTCH_TRY(convert_object(fields, given, out, err));
    return hutch__fields_check(fields, *out, err);
}
