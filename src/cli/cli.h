/* The command line. It reaches sandboxes through hutch.h alone. */
#pragma once

#include "base/json.h"

enum { EXIT_HUTCH_FAILED = 125 };

#define STOPPED_NOTICE "the command was ended, because the sandbox has stopped"

/* Which flags a verb takes besides --json, --help and those that find an engine. */
enum {
    TAKES_SANDBOX_OPTIONS = 1 << 0,
    TAKES_COMMAND = 1 << 1,
    TAKES_FORCE = 1 << 2,
    TAKES_IMAGE = 1 << 3,
    TAKES_PLATFORM = 1 << 4,
    TAKES_SETTING = 1 << 5, /* where and how long a command runs */
    TAKES_USER = 1 << 6,
    TAKES_RETENTION = 1 << 7,
    TAKES_RANGE = 1 << 8,
    TAKES_PATIENCE = 1 << 9,
    TAKES_SIGNAL = 1 << 10,
    TAKES_STAT = 1 << 11,
    TAKES_CONSENT = 1 << 12,
    TAKES_COMMAND_OPTIONS = TAKES_COMMAND | TAKES_SETTING | TAKES_USER,
};

struct invocation {
    const struct verb *verb;
    hutch_config *config;
    hutch_cancel *cancel;
    const char **operands; /* ends with NULL */
    size_t operand_count;
    const char *const *command; /* the words after "--" */
    const char *cwd;
    const char *user;
    const char *signal;
    const char *expected_digest;
    uint64_t timeout_ms; /* these four as in the library's options */
    uint64_t retained_bytes;
    uint64_t stdout_offset;
    uint64_t stderr_offset;
    bool json;
    bool help;
    bool force;
    bool follow;
    bool interactive;
    bool terminal;
    bool merge_stderr;
    bool as_argv;
    bool stat;
    bool allows_git;
};

struct verb {
    const char *name;
    const char *usage;
    const char *summary;
    const char *examples;
    unsigned takes;
    size_t operands_min;
    size_t operands_max;
    /* Returns the exit code, or a negative hutch_code. */
    int (*run)(const struct invocation *call, hutch_error **err);
    const char *details; /* whole lines; may be NULL */
};

extern const struct verb verbs[]; /* ends with a NULL name */

int verb_run(const struct invocation *call, hutch_error **err);
int verb_exec(const struct invocation *call, hutch_error **err);
int verb_shell(const struct invocation *call, hutch_error **err);
int verb_spawn(const struct invocation *call, hutch_error **err);
int verb_ps(const struct invocation *call, hutch_error **err);
int verb_logs(const struct invocation *call, hutch_error **err);
int verb_attach(const struct invocation *call, hutch_error **err);
int verb_wait(const struct invocation *call, hutch_error **err);
int verb_kill(const struct invocation *call, hutch_error **err);
int verb_release(const struct invocation *call, hutch_error **err);
int verb_cp(const struct invocation *call, hutch_error **err);
int verb_forward(const struct invocation *call, hutch_error **err);
int verb_diff(const struct invocation *call, hutch_error **err);
int verb_apply(const struct invocation *call, hutch_error **err);
int verb_discard(const struct invocation *call, hutch_error **err);
int verb_checkpoint(const struct invocation *call, hutch_error **err);
int verb_checkpoints(const struct invocation *call, hutch_error **err);
int verb_start(const struct invocation *call, hutch_error **err);
int verb_stop(const struct invocation *call, hutch_error **err);
int verb_destroy(const struct invocation *call, hutch_error **err);
int verb_info(const struct invocation *call, hutch_error **err);
int verb_list(const struct invocation *call, hutch_error **err);
int verb_instructions(const struct invocation *call, hutch_error **err);
int verb_pull(const struct invocation *call, hutch_error **err);
int verb_images(const struct invocation *call, hutch_error **err);
int verb_prune(const struct invocation *call, hutch_error **err);
int verb_mcp(const struct invocation *call, hutch_error **err);
int verb_serve(const struct invocation *call, hutch_error **err);
int verb_config(const struct invocation *call, hutch_error **err);
int verb_schema(const struct invocation *call, hutch_error **err);
int verb_doctor(const struct invocation *call, hutch_error **err);

HUTCH_DEFINE_AUTO(hutch_config)
HUTCH_DEFINE_AUTO(hutch_sandbox)
HUTCH_DEFINE_AUTO(hutch_result)
HUTCH_DEFINE_AUTO(hutch_info)
HUTCH_DEFINE_AUTO(hutch_process)
HUTCH_DEFINE_AUTO(hutch_forward)

/* These three report progress and warnings on the terminal. */
int sandbox_from_options(const struct invocation *call, uint64_t flags, hutch_sandbox **out,
                         hutch_error **err);
int sandbox_from_id(const struct invocation *call, const char *id, hutch_sandbox **out,
                    hutch_error **err);
int sandbox_from_operand(const struct invocation *call, hutch_sandbox **out, hutch_error **err);
/* The sandbox options with their defaults, and without environment values. */
int options_given(const struct invocation *call, json_t **out, hutch_error **err);
int print_result(const hutch_sandbox *sandbox, const hutch_result *result, hutch_error **err);

void warn_of_damaged_checkpoints(const hutch_config *config);
