/* Real sandboxes, on whichever engine with_rig.sh has set up. All are destroyed after the test. */
#pragma once

#include "support/test.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define COMMAND(...) (&(hutch_exec_options){ .size = sizeof(hutch_exec_options), __VA_ARGS__ })
#define CALLBACKS(...)                                                                             \
    (&(hutch_sandbox_options){ .size = sizeof(hutch_sandbox_options), __VA_ARGS__ })

const char *image(const char *tag);
/* Whether the rig declares this of its engine. */
bool engine_has(const char *trait);
/* Whether commands take the plain transport, by choice or for want of a guest. */
bool is_exec_transport(void);
/* Conditions for TEST_IF. Where one is false, refusal_test.c checks the refusal. */
bool has_guest(void);
bool has_volumes(void);
bool has_idle_stop(void);
/* Runs a verb of the rig, which must succeed, and gives its output. */
char *rig(const char *words);
bool container_exists(const char *name);
bool container_runs(const char *name);
/* A new directory on the host. */
char *host_directory(void);
void write_file(const char *path, const char *content);

/* Pending, with the busybox image unless `json` names another. */
hutch_sandbox *sandbox_with(const char *json, const hutch_sandbox_options *callbacks);
hutch_sandbox *sandbox_from(const char *json);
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
/* The stdout of a line that must succeed. */
const char *output_of(hutch_sandbox *sandbox, const char *line);
/* How many processes inside have a command line that is all of the regular expression. */
int process_count(hutch_sandbox *sandbox, const char *pattern);
/* Returns once it has begun, as a child of a command that has ended. */
void leave_running(hutch_sandbox *sandbox, const char *command);
/* Runs the line until it succeeds, for at most a minute. */
void await(hutch_sandbox *sandbox, const char *line);

/* Runs work(context, 0 .. count - 1) at once, and gives how many returned true. They may not
 * assert. */
int in_threads(int count, bool (*work)(void *context, int index), void *context);
int in_processes(int count, bool (*work)(void *context, int index), void *context);
/* The child ends with work(), and never returns. */
pid_t in_child(bool (*work)(void *context, int index), void *context, int index);
