/* The option table. One row drives an option's JSON, flag, help, schema, hash and reference page,
 * and names the field of the spec that holds its value. */
#pragma once

#include "base/json/json.h"
#include "base/pattern.h"
#include "config/spec.h"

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

/* The bits of an option's `traits`. In each comment, "it" is the option. */
enum {
    /* It shapes the container, so it is in the config hash and in the container's manifest. */
    HUTCH_OPTION_HASHED = 1 << 0,
    /* Mastra's Apple provider has it too. */
    HUTCH_OPTION_MASTRA = 1 << 1,
    /* The library honours it above the engines, so no engine has to declare it. */
    HUTCH_OPTION_LIBRARY = 1 << 2,
    /* A caller may give it when it opens a sandbox that already exists. */
    HUTCH_OPTION_OPENABLE = 1 << 3,
    /* The sandbox's record keeps it for later callers. */
    HUTCH_OPTION_RECORDED = 1 << 4,
    /* Its value may be empty, start with a dash, hold control characters, and be up to 128 KiB
     * long, unless its own `accepts` is stricter. */
    HUTCH_OPTION_ANY_TEXT = 1 << 5,
    /* It says where the engine keeps the container, as a Kubernetes namespace does. Containers in
     * different locations can have the same name. */
    HUTCH_OPTION_LOCATION = 1 << 6,
    /* hutch_provider_create() ignores any value for it in its JSON argument, which is not trusted.
     */
    HUTCH_OPTION_CODE_ONLY = 1 << 7,
    /* An error never shows its value, because a wrong one often holds a credential. */
    HUTCH_OPTION_NEVER_QUOTED = 1 << 8,
    /* Its volumes may have HUTCH_WORKING_DIR_TARGET as their path inside. */
    HUTCH_OPTION_MOUNTS_AT_WORKING_DIR = 1 << 9,
};

/* Stands for `workingDir` in a config. A spec has the path itself. */
#define HUTCH_WORKING_DIR_TARGET "."

/* The most entries that a list or a map may have. */
enum { HUTCH_OPTION_ENTRIES_MAX = 4096 };

struct hutch__option {
    hutch_option public;
    size_t field; /* the offset in struct hutch__spec of the field that holds its value */
    enum hutch__option_type type;
    unsigned traits;
    /* A string, or each string of a list, must match the pattern and satisfy the function. Either
     * may be NULL. `expected` completes the sentence "It must be ...". */
    struct hutch__pattern *pattern;
    bool (*accepts)(const char *text);
    const char *expected;
    /* Rewrites a relative host path in a string as an absolute one. */
    int (*make_absolute)(const char *text, json_t **out, hutch_error **err);
};

extern const struct hutch__option hutch__options[];
extern const size_t hutch__option_count;

#define HUTCH_EACH_OPTION(option)                                                                  \
    for (const struct hutch__option *(option) = hutch__options;                                    \
         (option) < hutch__options + hutch__option_count; (option)++)

/* Finds an option by its key or alias. The error for an unknown key suggests the nearest one. */
int hutch__option_find(const char *key, const struct hutch__option **out, hutch_error **err);
/* Returns the option whose value `field` holds. `field` must point into `spec`, at a field that the
 * table names. */
const struct hutch__option *hutch__option_of_field(const struct hutch__spec *spec,
                                                   const void *field);
/* Whether the spec has a value for the option that is not its default. If that value is a string,
 * *text receives it, and otherwise NULL. */
bool hutch__option_is_set(const struct hutch__option *option, const struct hutch__spec *spec,
                          const char **text);
/* A new reference, or NULL if the option has no default. */
json_t *hutch__option_default(const struct hutch__option *option);
/* Whether `value` is unset, or is the option's default. For an option without a default, an empty
 * list or map counts too. */
bool hutch__option_is_default(const struct hutch__option *option, const json_t *value);
/* Whether `target`, a volume's path inside, stands for the working directory in this option. */
bool hutch__option_means_working_dir(const struct hutch__option *option, const char *target);

/* Checks a value and gives its normal form. */
int hutch__option_normalize(const struct hutch__option *option, const json_t *value, json_t **out,
                            hutch_error **err);
/* Converts the text of a command-line flag to the equivalent JSON value. */
int hutch__option_parse(const struct hutch__option *option, const char *text, json_t **out,
                        hutch_error **err);
/* Returns the JSON Schema of the options for which `offered` returns true. */
json_t *hutch__options_schema(bool (*offered)(const struct hutch__option *option,
                                              const void *context),
                              const void *context);
