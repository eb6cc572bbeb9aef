/* Real sandboxes, on whichever engine with_rig.sh has set up. All are destroyed after the test. */
#pragma once

#include "support/test.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define COMMAND(...) (&(hutch_exec_options){ .size = sizeof(hutch_exec_options), __VA_ARGS__ })
#define CALLBACKS(...)                                                                             \
    (&(hutch_sandbox_options){ .size = sizeof(hutch_sandbox_options), __VA_ARGS__ })

const char *image(const char *tag);
/* Whether the rig declares this trait for its engine. docs/testing.md lists the traits. */
bool engine_has(const char *trait);
/* Whether commands use the transport `exec`, by choice or because the guest cannot run. */
bool is_exec_transport(void);
/* These three are conditions for TEST_IF. Where one is false, a test named refusal_* checks that
 * the feature is refused. */
bool has_guest(void);
bool has_volumes(void);
bool has_idle_stop(void);
/* Runs a verb of the rig, which must succeed, and returns its output. */
char *rig(const char *words);
bool container_exists(const char *name);
bool container_runs(const char *name);
/* Makes a new directory on the host. */
char *host_directory(void);
void write_file(const char *path, const char *content);

/* Makes a sandbox that is not started yet. Its image is busybox, unless `json` names another. */
hutch_sandbox *sandbox_with(const char *json, const hutch_sandbox_options *callbacks);
hutch_sandbox *sandbox_from(const char *json);
/* Returns the config that those two use. */
hutch_config *sandbox_config(const char *json);
hutch_sandbox *opened(const char *id);
hutch_outcome start(hutch_sandbox *sandbox);
hutch_workspace *workspace_of(hutch_sandbox *sandbox);
hutch_cancel *new_cancel(void);
json_t *info_of(hutch_sandbox *sandbox);

hutch_result *run(hutch_sandbox *sandbox, const hutch_exec_options *command);
hutch_result *sh(hutch_sandbox *sandbox, const char *line);
const char *out(const hutch_result *result);
const char *err(const hutch_result *result);
json_t *result_json(const hutch_result *result);
/* Runs a shell line, which must succeed, and returns its stdout. */
const char *output_of(hutch_sandbox *sandbox, const char *line);
/* Counts the processes in the sandbox whose whole command line matches the regular expression. */
int process_count(hutch_sandbox *sandbox, const char *pattern);
/* Starts `command` as the child of a command that then ends, and waits until the child runs. */
void leave_running(hutch_sandbox *sandbox, const char *command);
/* Runs the line until it succeeds, for at most a minute. */
void await(hutch_sandbox *sandbox, const char *line);

/* Calls work(context, index) for `count` indexes at once, and returns how many calls returned true.
 * `work` may not assert, because cmocka's assertions only work in the test's own thread. */
int in_threads(int count, bool (*work)(void *context, int index), void *context);
int in_processes(int count, bool (*work)(void *context, int index), void *context);
/* Forks a child that calls work(), and exits with 0 if that returned true. */
pid_t in_child(bool (*work)(void *context, int index), void *context, int index);
