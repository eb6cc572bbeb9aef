/* The command line, `hutch VERB ...`. It reaches sandboxes through hutch.h alone.
 *
 * main.c finds the verb in the table of verbs/table.c. arguments.c reads the verb's flags, which
 * flags.c lists, into a struct invocation. The verb's function in verbs/ then does the work. */
#pragma once

#include "base/json/json.h"

enum { EXIT_HUTCH_FAILED = 125 };
enum { LABEL_FILTERS_MAX = 64 };
enum { EXCLUDE_PATTERNS_MAX = 256 };
enum { BUILD_ARGS_MAX = 256 };

/* These say which flags a verb takes. Every verb also takes --json, --help, and the options that
 * choose an engine. */
enum {
    TAKES_SANDBOX_OPTIONS = 1 << 0, /* the whole option table, --config and --env-file */
    TAKES_COMMAND = 1 << 1,         /* words after "--", with -i, -t, --merge-stderr and --argv */
    TAKES_DESTROY_FORCE = 1 << 2,
    TAKES_IMAGE = 1 << 3,
    TAKES_PLATFORM = 1 << 4,
    TAKES_COMMAND_CONTEXT = 1 << 5, /* --env, --workdir and --timeout, for one command */
    TAKES_USER = 1 << 6,
    TAKES_RETAIN = 1 << 7,    /* --retain, which only `hutch spawn` has */
    TAKES_LOG_RANGE = 1 << 8, /* --follow, --stdout-offset and --stderr-offset */
    TAKES_WAIT_TIMEOUT = 1 << 9,
    TAKES_SIGNAL = 1 << 10,
    TAKES_DIFF_FLAGS = 1 << 11,  /* --stat, --step and --git */
    TAKES_APPLY_FLAGS = 1 << 12, /* --expect, --on-conflict, --branch and --git */
    TAKES_RM = 1 << 13,
    TAKES_LIST_FLAGS = 1 << 14,   /* --quiet, and --label as a filter */
    TAKES_MCP_FLAGS = 1 << 15,    /* --answer-within and --forward-ports */
    TAKES_PATH_FILTERS = 1 << 16, /* --ignored and --exclude */
    TAKES_UNDO_FLAGS = 1 << 17,   /* --to and --apply */
    TAKES_BUILD_FLAGS = 1 << 18,  /* --tag, --file and the rest, and the build's network */
    TAKES_RESET_FORCE = 1 << 19,
    TAKES_WITH_REVIEW = 1 << 20,
    TAKES_AGENT_FLAGS = 1 << 21, /* --update, and optional words after "--" */
    TAKES_COMMAND_OPTIONS = TAKES_COMMAND | TAKES_COMMAND_CONTEXT | TAKES_USER,
};

/* What the user typed, once it has been parsed. Variables of this type are named `call`, which has
 * nothing to do with a call on an engine. */
struct invocation {
    const struct verb *verb;
    hutch_config *config;
    hutch_cancel *cancel;  /* Ctrl-C, TERM and HUP trigger it */
    const char **operands; /* ends with NULL */
    size_t operand_count;
    const char *const *command; /* the words after "--" */

    /* Flags set the remaining fields. The numbers have the same meaning as in hutch_exec_options
     * and hutch_read_options, so 0 is the default. */
    const char *cwd;
    const char *user;
    const char *signal;
    const char *expected_digest;
    const char *on_conflict;
    const char *branch;
    const char *tag;
    const char *dockerfile;
    const char *target;
    uint64_t timeout_ms;
    uint64_t answer_within_ms;
    uint64_t retained_bytes;
    uint64_t stdout_offset;
    uint64_t stderr_offset;
    uint64_t step; /* --step or --to, if `has_step` is set */
    bool has_step;
    bool json;
    bool help;
    bool help_all;
    bool force;
    bool follow;
    bool interactive;
    bool terminal;
    bool merge_stderr;
    bool as_argv;      /* --argv: even a single word is a program, not a shell line */
    bool stat;         /* --stat: list the changed paths instead of the patch */
    bool includes_git; /* --git: also show or apply changes under a .git directory */
    bool includes_ignored;
    bool undoes_apply;
    bool removes; /* --rm: fail rather than leave the sandbox behind */
    bool quiet;
    bool forwards_ports;
    bool no_cache;
    bool with_review;
    bool updates_agent;
    const char *label_filters[LABEL_FILTERS_MAX]; /* each is "K" or "K=V" */
    size_t label_filter_count;
    const char *exclude_patterns[EXCLUDE_PATTERNS_MAX + 1]; /* ends with NULL */
    size_t exclude_pattern_count;
    const char *build_args[BUILD_ARGS_MAX]; /* each is "K" or "K=V" */
    size_t build_arg_count;
};

/* `hutch --help` lists the verbs by group, in this order. */
enum verb_group {
    VERBS_AGENTS,
    VERBS_COMMANDS,
    VERBS_REVIEW,
    VERBS_SANDBOXES,
    VERBS_PROCESSES,
    VERBS_IMAGES,
    VERBS_SETUP,
    VERB_GROUP_COUNT,
};

struct flag_text {
    const char *flag; /* without the dashes */
    const char *help;
};

struct verb {
    const char *name;
    const char *usage;
    const char *summary;
    const char *details;  /* may be NULL; each line ends with a newline */
    const char *examples; /* each line ends with a newline */
    unsigned takes;       /* TAKES_ bits */
    enum verb_group group;
    /* The next three shape the verb's help, and each may be NULL. The first two are names of flags,
     * without the dashes and separated by spaces. */
    const char *common_flags;   /* the help begins with these, in this order */
    const char *unlisted_flags; /* the verb has no use for these, so only --help-all shows them */
    /* These replace the usual text of a flag and of its default. The last has a NULL flag. */
    const struct flag_text *flag_texts;
    size_t operands_min;
    size_t operands_max;
    /* Runs the verb, and returns hutch's exit code or a negative hutch_code. */
    int (*run)(const struct invocation *call, hutch_error **err);
};

/* The last row has a NULL name. */
extern const struct verb verbs[];
extern const char *const verb_group_titles[VERB_GROUP_COUNT];

HUTCH_DEFINE_AUTO(hutch_config)
HUTCH_DEFINE_AUTO(hutch_sandbox)
HUTCH_DEFINE_AUTO(hutch_result)
HUTCH_DEFINE_AUTO(hutch_info)
HUTCH_DEFINE_AUTO(hutch_process)
HUTCH_DEFINE_AUTO(hutch_forward)
