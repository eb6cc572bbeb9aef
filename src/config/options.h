/* The option table. One row drives an option's JSON, flag, help, schema, hash and reference. */
#pragma once

#include "base/json.h"

enum hutch__option_type {
    HUTCH_TYPE_STRING,
    HUTCH_TYPE_SWITCH,
    HUTCH_TYPE_LIST,
    HUTCH_TYPE_LABELS,
    HUTCH_TYPE_ENV,
    HUTCH_TYPE_VOLUMES,
    HUTCH_TYPE_DURATION,
    HUTCH_TYPE_COUNT,
    HUTCH_TYPE_CPUS,
    HUTCH_TYPE_SIZE,
};

enum {
    HUTCH_OPTION_HASHED = 1 << 0,
    HUTCH_OPTION_MASTRA = 1 << 1,   /* one of the keys of Mastra's Apple provider */
    HUTCH_OPTION_LIBRARY = 1 << 2,  /* honoured above the engines, so by all of them */
    HUTCH_OPTION_OPENABLE = 1 << 3, /* means something to a sandbox that already exists */
    HUTCH_OPTION_RECORDED = 1 << 4, /* kept in the sandbox's record for later callers */
    HUTCH_OPTION_ANY_TEXT = 1 << 5, /* may start with a dash and hold control characters */
};

/* Of a list or a map. */
enum { HUTCH_OPTION_ENTRIES_MAX = 4096 };

struct hutch__option {
    hutch_option public;
    const char *alias;
    enum hutch__option_type type;
    unsigned traits;
    /* For a string or each string of a list: an extended regular expression or a function that
     * accepts it, and the words that complete "must be ...". */
    const char *pattern;
    bool (*accepts)(const char *text);
    const char *expected;
    /* Rewrites a relative host path in a string as an absolute one. */
    int (*resolve)(const char *text, json_t **out, hutch_error **err);
};

extern const struct hutch__option hutch__options[];
extern const size_t hutch__option_count;

#define HUTCH_EACH_OPTION(option)                                                                  \
    for (const struct hutch__option *(option) = hutch__options;                                    \
         (option) < hutch__options + hutch__option_count; (option)++)

/* By key or alias. The error for an unknown key offers the nearest. */
int hutch__option_find(const char *key, const struct hutch__option **out, hutch_error **err);
/* A new reference, or NULL if the option has no default. */
json_t *hutch__option_default(const struct hutch__option *option);
/* Whether `value` asks for nothing: unset, empty or the default. */
bool hutch__option_is_idle(const struct hutch__option *option, const json_t *value);

/* Checks a value and gives its normal form. */
int hutch__option_normalize(const struct hutch__option *option, const json_t *value, json_t **out,
                            hutch_error **err);
/* Reads a flag's text as the JSON that says the same. */
int hutch__option_parse(const struct hutch__option *option, const char *text, json_t **out,
                        hutch_error **err);
/* `offered` picks the options that the schema has. */
json_t *hutch__options_schema(bool (*offered)(const struct hutch__option *option,
                                              const void *context),
                              const void *context);
