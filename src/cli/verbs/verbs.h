/* The function of each verb, and the helpers that several of them share. To add a verb, write its
 * function in this folder, declare it here, and give it a row in table.c. */
#pragma once

#include "cli/cli.h"

int verb_agent(const struct invocation *call, hutch_error **err);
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
int verb_history(const struct invocation *call, hutch_error **err);
int verb_undo(const struct invocation *call, hutch_error **err);
int verb_checkpoint(const struct invocation *call, hutch_error **err);
int verb_checkpoints(const struct invocation *call, hutch_error **err);
int verb_start(const struct invocation *call, hutch_error **err);
int verb_stop(const struct invocation *call, hutch_error **err);
int verb_reset(const struct invocation *call, hutch_error **err);
int verb_destroy(const struct invocation *call, hutch_error **err);
int verb_info(const struct invocation *call, hutch_error **err);
int verb_list(const struct invocation *call, hutch_error **err);
int verb_instructions(const struct invocation *call, hutch_error **err);
int verb_pull(const struct invocation *call, hutch_error **err);
int verb_build(const struct invocation *call, hutch_error **err);
int verb_images(const struct invocation *call, hutch_error **err);
int verb_prune(const struct invocation *call, hutch_error **err);
int verb_mcp(const struct invocation *call, hutch_error **err);
int verb_serve(const struct invocation *call, hutch_error **err);
int verb_config(const struct invocation *call, hutch_error **err);
int verb_schema(const struct invocation *call, hutch_error **err);
int verb_doctor(const struct invocation *call, hutch_error **err);

#define STOPPED_NOTICE "the command was ended, because the sandbox has stopped"

/* Each of these gives a sandbox that reports its progress and its warnings on stderr. `flags` are
 * those of hutch_sandbox_options. */
int sandbox_from_options(const struct invocation *call, uint64_t flags, hutch_sandbox **out,
                         hutch_error **err);
int sandbox_from_id(const struct invocation *call, const char *id, uint64_t flags,
                    hutch_sandbox **out, hutch_error **err);
/* Opens the sandbox whose id is the first operand. */
int sandbox_from_operand(const struct invocation *call, hutch_sandbox **out, hutch_error **err);

/* These give text for a command line that a notice suggests: `word` as one word of a shell, and a
 * sandbox's id in a form that is not taken for a flag. They return NULL if memory runs out. */
char *shell_word(const char *word);
char *id_as_operand(const char *id);

/* The few sandbox options that a verb has to know of, since they change what the verb does. */
struct option_summary {
    bool has_id;
    bool has_exec_env;
    bool has_review_volumes;
    bool delete_on_destroy;
};

int summarize_options(const struct invocation *call, struct option_summary *out, hutch_error **err);
/* Gives the sandbox options with their defaults. Each environment variable has the value null. */
int options_as_json(const struct invocation *call, json_t **out, hutch_error **err);
/* Fails if the host path of a volume or a review volume does not exist. */
int check_volumes_exist(const struct invocation *call, hutch_error **err);

int print_result_as_json(const hutch_sandbox *sandbox, const hutch_result *result,
                         hutch_error **err);
void warn_of_damaged_checkpoints(const hutch_config *config);
