/* The flags of each verb, for both the parser and the help. */
#pragma once

#include "base/path.h"
#include "cli/cli.h"

#define COMMAND_HELP "One word after -- is a shell line; several are a program and its arguments."
#define EXIT_HELP                                                                                  \
    "A verb that waits for a command exits with its code; hutch's own failures exit 125."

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
    FLAG_STAT,
    FLAG_EXPECT,
    FLAG_GIT,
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
struct hutch__path flag_help(const hutch_option *option);
