/* Decides when an operation ends with a step in the history of the review volumes, and names that
 * step. Every function returns at once for a sandbox without a review volume. */
#pragma once

#include "base/buf.h"
#include "sandbox/sandbox.h"

bool hutch__step_is_wanted(const hutch_sandbox *sandbox);

/* Records a step that is named by the shell line or, if that is NULL, by the argv. */
void hutch__step_record_command(hutch_sandbox *sandbox, const char *line, const char *const *argv);

/* The end of a background process is recorded only once, by whichever client first learns of it.
 * Otherwise each later look at the process would scan again, and blame it for what others have
 * written since. Processes whose end is learnt together share a step. */
struct hutch__ended_processes {
    hutch_sandbox *sandbox;
    int fd; /* the locked table of recorded processes; -1 if it is not open */
    struct hutch__buf names;
};

#define HUTCH_ENDED_PROCESSES(name, sandbox_object)                                                \
    HUTCH_CLEANUP(hutch__ended_processes_record)                                                   \
    struct hutch__ended_processes name = { .sandbox = (sandbox_object), .fd = -1 }

void hutch__ended_processes_add(struct hutch__ended_processes *ended, const hutch_process *process);
/* Records the step if any of the processes was new, and releases everything. */
void hutch__ended_processes_record(struct hutch__ended_processes *ended);

/* Appends the shell line or, if that is NULL, the argv as a shell would need it quoted. It stops
 * soon after `max_bytes`, so the caller still has to cut the text. */
void hutch__command_describe(struct hutch__buf *out, const char *line, const char *const *argv,
                             size_t max_bytes);
