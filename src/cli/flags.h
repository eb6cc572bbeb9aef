/* The flags of each verb. The parser, the help, the manual pages and the shell completions all read
 * them from here. */
#pragma once

#include "base/buf.h"
#include "cli/cli.h"

#define COMMAND_HELP "One word after -- is a shell line; several are a program and its arguments."
#define EXIT_HELP                                                                                  \
    "A verb that waits for a command exits with its code. If hutch itself fails, it exits with "   \
    "125."

enum flag_action {
    FLAG_SETS_OPTION, /* the sandbox option that `option.key` names */
    FLAG_LOADS_CONFIG_FILE,
    FLAG_LOADS_ENV_FILE,
    FLAG_SETS_RETAINED_BYTES,
    FLAG_ADDS_LABEL_FILTER,
    FLAG_ADDS_EXCLUDE_PATTERN,
    FLAG_ADDS_BUILD_ARG,
    FLAG_SETS_STEP,
    FLAG_SETS_TAG,
    /* These four set the field of struct invocation that lies at `offset`. */
    FLAG_SETS_BOOL,
    FLAG_SETS_TEXT,
    FLAG_SETS_BYTE_COUNT,
    FLAG_SETS_DURATION,
};

struct flag {
    hutch_option option;
    enum flag_action action;
    size_t offset;
};

enum { FLAGS_MAX = 96 };

struct flags {
    struct flag items[FLAGS_MAX];
    size_t count;
};

/* Fills `out` with every flag that `verb` accepts. */
void flags_of(const struct verb *verb, struct flags *out);
/* Appends a string or a number from an option's JSON, as a person would type it after the flag. */
void flag_append_value(struct hutch__buf *out, const hutch_option *option, const json_t *value);
/* Returns the flag's help, followed by notes such as "Repeatable." and by its default. The caller
 * frees it. Returns NULL if memory runs out. */
char *flag_help(const hutch_option *option);
