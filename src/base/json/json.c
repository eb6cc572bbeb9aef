#include "base/json/json.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"

enum { STATE_FILE_MAX = 32 << 20 };

int hutch__json_parse(const char *text, size_t length, size_t flags, json_t **out,
                      json_error_t *problem, hutch_error **err)
{
    errno = 0;
    *out = json_loadb(text, length, flags, problem);
    /* jansson may report a failed allocation as a syntax error, or with no message at all. Only
     * errno shows the real cause. */
    return !*out && errno == ENOMEM ? hutch__fail_memory(err) : 0;
}

int hutch__json_parse_object(const char *text, size_t length, json_t **out, hutch_error **err)
{
    json_error_t problem;
    json_auto_t *value = NULL;
    HUTCH_TRY(hutch__json_parse(text, length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &value,
                                &problem, err));
    if (!value && json_error_code(&problem) == json_error_premature_end_of_input)
        return hutch__fail(err, HUTCH_EINVALID,
                           "invalid JSON at line %d, column %d: the text ends there, so it is "
                           "empty, was cut short, or lacks a closing bracket or quote",
                           problem.line, problem.column);
    if (!value) {
        /* jansson's message ends by quoting the input, which may hold secrets. */
        char *quotation = strstr(problem.text, " near '");
        if (quotation)
            *quotation = '\0';
        bool has_nul = json_error_code(&problem) == json_error_null_character;
        return hutch__fail(err, HUTCH_EINVALID,
                           "invalid JSON at line %d, column %d: %s; correct it there (JSON has no "
                           "comments or trailing commas)",
                           problem.line, problem.column,
                           has_nul ? "a string holds \\u0000" : problem.text);
    }
    if (!json_is_object(value))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the JSON must be an object, such as {\"image\": \"host\"}");
    *out = HUTCH_TAKE(value);
    return 0;
}

int hutch__json_load(const char *path, json_t **out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    HUTCH_TRY(hutch__file_read(path, STATE_FILE_MAX, &content, err));
    int r = hutch__json_parse_object(hutch__buf_text(&content), content.length, out, err);
    return r == HUTCH_EINVALID ? hutch__wrap(err, HUTCH_ESTATE, "'%s' is damaged", path) : r;
}

int hutch__json_load_if_intact(const char *path, json_t **out, hutch_error **err)
{
    int r = hutch__json_load(path, out, err);
    if (r != HUTCH_ENOT_FOUND && r != HUTCH_ESTATE && r != HUTCH_ELIMIT)
        return r;
    hutch__error_clear(err);
    return 0;
}

int hutch__json_save(const char *path, const json_t *value, hutch_error **err)
{
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(hutch__json_dump(value, &text, err));
    return hutch__file_replace(path, text, strlen(text), 0600, err);
}

static int append_to_buf(const char *bytes, size_t length, void *text)
{
    hutch__buf_append(text, bytes, length);
    return 0;
}

/* This avoids json_dumps(), which can omit a key's text and still succeed when it runs out of
 * memory. */
char *hutch__json_dumps(const json_t *value, size_t flags)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    if (!value || json_dump_callback(value, append_to_buf, &text, flags | JSON_ENCODE_ANY) != 0)
        return NULL;
    return hutch__buf_take(&text);
}

int hutch__json_dump(const json_t *value, char **out, hutch_error **err)
{
    *out = hutch__json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));
    return *out ? 0 : hutch__fail_memory(err);
}

json_t *hutch__json_text(const char *bytes, size_t length)
{
    json_t *valid = json_stringn(bytes, length);
    if (valid)
        return valid;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    hutch__text_append_utf8(&text, bytes, length);
    return text.failed ? NULL : json_stringn(hutch__buf_text(&text), text.length);
}

void hutch__json_append(json_t **array, json_t *item)
{
    if (json_array_append_new(*array, item) < 0)
        json_decref(HUTCH_TAKE(*array));
}

void hutch__json_merge(json_t **object, json_t *members)
{
    if (json_object_update_new(*object, members) < 0)
        json_decref(HUTCH_TAKE(*object));
}

void hutch__json_set_text(json_t **object, const char *key, const char *text)
{
    if (text && json_object_set_new(*object, key, hutch__json_text(text, strlen(text))) < 0)
        json_decref(HUTCH_TAKE(*object));
}

json_t *hutch__json_copy(const json_t *value)
{
    bool is_array = json_is_array(value);
    json_auto_t *copy = is_array ? json_array() : json_object();
    int r = is_array ? json_array_extend(copy, (json_t *)value)
                     : json_object_update(copy, (json_t *)value);
    return r < 0 ? NULL : HUTCH_TAKE(copy);
}
