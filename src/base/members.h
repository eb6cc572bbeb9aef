/* The members of a JSON object as a table, which both checks an object and gives its schema. */
#pragma once

#include "base/json.h"

enum hutch__field_type {
    HUTCH_FIELD_TEXT,   /* a string without NUL */
    HUTCH_FIELD_STRING, /* any */
    HUTCH_FIELD_ID,     /* a string of digits, or that number */
    HUTCH_FIELD_COUNT,  /* a whole number from 0 */
    HUTCH_FIELD_NUMBER, /* from 0 */
    HUTCH_FIELD_SWITCH,
    HUTCH_FIELD_OBJECT,
    HUTCH_FIELD_ARRAY,
    HUTCH_FIELD_KEY, /* a string or a number */
};

/* A table ends with a NULL name. */
struct hutch__field {
    const char *name;
    enum hutch__field_type type;
    bool required;
    const char *description;
};

/* Refuses unknown members, and takes null ones out. */
int hutch__fields_check(const struct hutch__field *fields, json_t *object, hutch_error **err);
json_t *hutch__fields_schema(const struct hutch__field *fields);
/* Of a count or an id that has been checked; 0 if it is absent. */
uint64_t hutch__field_number(const json_t *object, const char *name);
