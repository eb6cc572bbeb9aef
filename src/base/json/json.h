/* Reading and writing JSON through jansson, with hutch's errors. The functions that write a value
 * accept NULL, and take it to mean that memory ran out while the value was being built. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Like json_loadb(), whose flags it takes. It fails only if memory runs out. If the text is not
 * JSON, it succeeds with *out NULL, and fills `problem` unless that is NULL. */
int hutch__json_parse(const char *text, size_t length, size_t flags, json_t **out,
                      json_error_t *problem, hutch_error **err);
/* Errors give the position and never quote the text, which may hold secrets. */
int hutch__json_parse_object(const char *text, size_t length, json_t **out, hutch_error **err);
/* Reads a file that hutch or an engine wrote. It fails with HUTCH_ENOT_FOUND if the file is
 * missing, and with HUTCH_ESTATE if it is not a valid JSON object. */
int hutch__json_load(const char *path, json_t **out, hutch_error **err);
/* The same, but for a missing or damaged file it succeeds and leaves *out NULL. A file that merely
 * could not be read is still an error. */
int hutch__json_load_if_intact(const char *path, json_t **out, hutch_error **err);
/* Replaces the file atomically, with one that only the user can read. */
int hutch__json_save(const char *path, const json_t *value, hutch_error **err);
int hutch__json_dump(const json_t *value, char **out, hutch_error **err);
/* Like json_dumps(), whose flags it takes. It returns NULL if memory runs out. */
char *hutch__json_dumps(const json_t *value, size_t flags);
/* A shallow copy of an object or an array. Unlike json_copy(), it never leaves members out when it
 * runs out of memory. */
json_t *hutch__json_copy(const json_t *value);
/* These two add to an array or an object, and take ownership of what they add. If memory runs out,
 * they release *array or *object and set it to NULL, so that an incomplete value is never mistaken
 * for a complete one. */
void hutch__json_append(json_t **array, json_t *item);
void hutch__json_merge(json_t **object, json_t *members);
/* Sets a member to hutch__json_text() of `text`, unless `text` is NULL, and treats a lack of memory
 * in the same way. Use these three for optional members, since the formats `s*` and `o*` of
 * json_pack() silently leave a member out when memory runs out. */
void hutch__json_set_text(json_t **object, const char *key, const char *text);
/* A string from any bytes, with U+FFFD for those that are not UTF-8. */
json_t *hutch__json_text(const char *bytes, size_t length);

/* Returns NULL if the member is absent or is not a string. */
static inline const char *hutch__json_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline const char *hutch__json_string_or(const json_t *object, const char *key,
                                                const char *fallback)
{
    const char *text = hutch__json_string(object, key);
    return text ? text : fallback;
}

static inline bool hutch__json_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}
