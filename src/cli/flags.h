/* The flags of each verb, for both the parser and the help. */
#pragma once

#include "cli/cli.h"

enum flag_action {
    FLAG_SETS_OPTION, /* the one named by its key */
    FLAG_CONFIG_FILE,
    FLAG_ENV_FILE,
    FLAG_CWD,
    FLAG_USER,
    FLAG_INTERACTIVE,
    FLAG_TERMINAL,
    FLAG_MERGE_STDERR,
    FLAG_ARGV,
    FLAG_RETAIN,
    FLAG_FOLLOW,
    FLAG_STDOUT_OFFSET,
    FLAG_STDERR_OFFSET,
    FLAG_PATIENCE,
    FLAG_SIGNAL,
    FLAG_FORCE,
    FLAG_JSON,
    FLAG_HELP,
};

struct flag {
    hutch_option option;
    enum flag_action action;
};

enum { FLAGS_MAX = 96 };

struct flags {
    struct flag items[FLAGS_MAX];
    size_t count;
};

void flags_of(const struct verb *verb, struct flags *out);
