/* Tables that describe the members of a JSON object. One table can check an object, build one from
 * a struct, and give its JSON Schema. */
#pragma once

#include <stddef.h>

#include "base/json/json.h"

enum hutch__field_type {
    HUTCH_FIELD_ANY,
    HUTCH_FIELD_TEXT,   /* a string without NUL */
    HUTCH_FIELD_STRING, /* any string */
    HUTCH_FIELD_BYTES,  /* a string that holds base64 */
    HUTCH_FIELD_ID,     /* a string of digits, or the number that they spell */
    HUTCH_FIELD_COUNT,  /* a whole number from 0 */
    HUTCH_FIELD_NUMBER, /* any number from 0 */
    HUTCH_FIELD_TIME,   /* milliseconds since 1970, which may be negative or have a fraction */
    HUTCH_FIELD_BOOLEAN,
    HUTCH_FIELD_OBJECT,
    HUTCH_FIELD_ARRAY,
    HUTCH_FIELD_REQUEST_ID, /* the id of a JSON-RPC request: a string or a number */
};

/* A row of a table. A table ends with a row whose name is NULL. */
struct hutch__field {
    const char *name;
    enum hutch__field_type type;
    bool required;
    bool nullable;
    const char *description;
    enum hutch__field_type items;     /* the type of the values in an array or an object */
    const struct hutch__shape *shape; /* the members of an object, or of each item of an array */
    const char *const *choices;       /* the values that a string may have, followed by NULL */
    size_t offset;                    /* where hutch__fields_build() finds the value in a struct */
    /* A row with this member stands for all the rows of another table. */
    const struct hutch__field *included;
};

/* Describes one type of JSON object. If the shape has a name, a schema defines it once and refers
 * to it by that name. */
struct hutch__shape {
    const char *name;
    const char *description;
    const struct hutch__field *fields;
};

/* HUTCH_REQUIRED and HUTCH_OPTIONAL make a row. The third argument is the description, which may be
 * NULL. Further members of struct hutch__field can follow it, as in
 * HUTCH_OPTIONAL("argv", ARRAY, "The program and its arguments.", .items = HUTCH_FIELD_TEXT). */
#define HUTCH_REQUIRED(key, kind, ...)                                                             \
    {                                                                                              \
        .name = (key), .type = HUTCH_FIELD_##kind, .required = true, .description = __VA_ARGS__    \
    }
#define HUTCH_OPTIONAL(key, kind, ...)                                                             \
    {                                                                                              \
        .name = (key), .type = HUTCH_FIELD_##kind, .description = __VA_ARGS__                      \
    }
#define HUTCH_INCLUDE(table)                                                                       \
    {                                                                                              \
        .name = "", .required = true, .included = (table)                                          \
    }
/* Includes the rows of a table, and makes all of them optional. */
#define HUTCH_INCLUDE_OPTIONAL(table)                                                              \
    {                                                                                              \
        .name = "", .included = (table)                                                            \
    }
#define HUTCH_FIELDS(...) ((const struct hutch__field[]){ __VA_ARGS__, { 0 } })
#define HUTCH_CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Checks `object`, the parameters of a call, for unknown, missing and mistyped members, and removes
 * those that are null. It does not check shapes or choices. In this function and the next two,
 * `fields` may be NULL, which is an empty table. */
int hutch__fields_check(const struct hutch__field *fields, json_t *object, hutch_error **err);
/* Builds an object from a struct. Each row's offset leads to a `const char *` for TEXT, a uint64_t
 * for COUNT, a double for NUMBER, or a bool. A NULL string becomes null if its row is nullable, and
 * is otherwise left out. This function and the next two return NULL if memory runs out. */
json_t *hutch__fields_build(const struct hutch__field *fields, const void *source);
/* Gives the JSON Schema of an object. The named shapes that it refers to, as "#/$defs/NAME", are
 * added to `definitions`, which may be NULL if there are none. */
json_t *hutch__fields_schema(const struct hutch__field *fields, json_t *definitions);
/* Gives a reference to the shape if it has a name, and otherwise its whole schema. */
json_t *hutch__shape_schema(const struct hutch__shape *shape, json_t *definitions);

/* Copies the row called `name` to *out, or returns false if there is none. */
bool hutch__fields_find(const struct hutch__field *fields, const char *name,
                        struct hutch__field *out);
/* Reads a count or an id that has been checked. The result is 0 if the member is absent. */
uint64_t hutch__field_number(const json_t *object, const char *name);

/* Fails because a parameter's value is wrong, also in a way that its table cannot check. */
#define hutch__fail_parameter(err, ...)                                                            \
    hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE, __VA_ARGS__)
