/* The answer about a command or a process: its output, and how it ended. */
#pragma once

#include "workspace/commands/reading.h"

/* The members that hutch__answer_with_output() can set. */
extern const struct hutch__field hutch__output_fields[];

/* Prints the reading's transcript and, unless `result` is NULL, how the command ended. This also
 * sets the call's fields, and takes over the shell's changes if they are due. */
int hutch__answer_with_output(struct hutch__reading *reading, const hutch_result *result,
                              hutch_error **err);
/* Does the same for a process that stays in the sandbox, and records what the model has now seen.
 */
int hutch__answer_about_process(struct hutch__reading *reading, hutch_error **err);
/* Returns a process's id as the tools give it, or NULL if memory runs out. */
json_t *hutch__pid_json(uint64_t id);
