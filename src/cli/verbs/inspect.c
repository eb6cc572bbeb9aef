/* The verbs that describe one sandbox: info and instructions. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

static json_t *value_as_text(const json_t *value)
{
    if (json_is_string(value))
        return json_deep_copy(value);
    HUTCH_AUTO_FREE char *text = hutch__json_dumps(value, JSON_REAL_PRECISION(15));
    return json_string(text);
}

/* Whether a field of the JSON would tell a person nothing. `name` and `provider` are Mastra's names
 * for the engine. */
static bool is_noise(const char *key, const json_t *value)
{
    if (strcmp(key, "transport") == 0)
        return strcmp(json_string_value(value), "link") == 0;
    return json_is_false(value) || hutch__text_is_one_of(key, "name", "provider", "config", NULL);
}

/* Adds a row for each field. A field that is an object gives a row for each of its members. */
static void add_field_rows(json_t **rows, json_t *fields)
{
    const char *key;
    json_t *value;
    json_object_foreach(fields, key, value) {
        if (is_noise(key, value))
            continue;
        if (!json_is_object(value)) {
            hutch__json_append(rows, json_pack("[so]", key, value_as_text(value)));
            continue;
        }
        const char *inner_key;
        json_t *inner;
        json_object_foreach(value, inner_key, inner)
            hutch__json_append(rows, json_pack("[so]", inner_key, value_as_text(inner)));
    }
}

/* `key` is NULL unless the value is an entry of a map. The value of a variable is null, and only
 * its name is then shown. */
static void add_flag_row(json_t **rows, const hutch_option *option, const char *key,
                         const json_t *value)
{
    if (!option->value_name) {
        hutch__json_append(rows, json_pack("[s+]", "--", option->flag));
        return;
    }
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    if (key)
        hutch__buf_printf(&text, "%s", key);
    /* A map's flag is written either as K=V or as HOST:PATH. */
    if (key && !json_is_null(value))
        hutch__buf_printf(&text, "%c", strchr(option->value_name, '=') ? '=' : ':');
    flag_append_value(&text, option, value);
    HUTCH_AUTO_FREE char *shown = hutch__buf_take(&text);
    hutch__json_append(rows, json_pack("[s+s]", "--", option->flag, shown));
}

/* A sandbox stores its options with the defaults filled in, so an option counts as set if it
 * differs from its default. */
static bool was_set(const hutch_option *option, const json_t *value)
{
    if (!option->default_json)
        return value && !json_is_false(value);
    json_auto_t *fallback = json_loads(option->default_json, JSON_DECODE_ANY, NULL);
    return value && !json_equal(value, fallback);
}

/* Adds the options that were set, as the flags that would set them. */
static void add_option_rows(json_t **rows, const json_t *config)
{
    for (size_t i = 0; hutch_option_at(i); i++) {
        const hutch_option *option = hutch_option_at(i);
        json_t *value = json_object_get(config, option->key);
        bool has_own_row = hutch__text_is_one_of(option->key, "id", "image", "engine", NULL);
        if (has_own_row || !was_set(option, value))
            continue;
        const char *key;
        size_t index;
        json_t *entry;
        if (json_is_object(value)) {
            json_object_foreach(value, key, entry)
                add_flag_row(rows, option, key, entry);
        } else if (json_is_array(value)) {
            json_array_foreach(value, index, entry)
                add_flag_row(rows, option, NULL, entry);
        } else {
            add_flag_row(rows, option, NULL, value);
        }
    }
}

static json_t *rows_of(const hutch_info *info, json_t *fields)
{
    json_t *rows = fields ? json_array() : NULL;
    add_field_rows(&rows, fields);
    hutch__json_append(&rows, json_pack("[ss]", "image", hutch_info_image(info)));
    add_option_rows(&rows, json_object_get(fields, "config"));
    return rows;
}

int verb_info(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO(hutch_info) info = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    HUTCH_TRY(hutch_sandbox_info(sandbox, &info, call->cancel, err));
    json_auto_t *fields = info_json(info);
    if (call->json)
        return print_json(HUTCH_TAKE(fields), err);
    return print_table(rows_of(info, fields), err);
}

int verb_instructions(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    HUTCH_TRY(hutch_sandbox_instructions(sandbox, NULL, &text, err));
    if (call->json)
        return print_json(json_pack("{ss}", "instructions", text), err);
    if (!*text)
        return 0;
    char *rest = text;
    while (rest)
        print_line(strsep(&rest, "\n"));
    return 0;
}
