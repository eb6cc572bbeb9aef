/* Calling an engine's command-line program, and reading its complaints. */
#pragma once

#include "base/subprocess.h"
#include "engine/program/dialect.h"

/* Starts `words` with the program and the verb, which spaces divide, and with `context` and
 * `namespace` if they are set. */
int hutch__cli_begin(const struct hutch__call *call, const char *verb, struct hutch__words *words,
                     hutch_error **err);
/* Runs `words`. `process` may give anything but the argv. A failure has its symptom's code. */
int hutch__cli_run(const struct hutch__call *call, const struct hutch__words *words,
                   struct hutch__subprocess process, hutch_error **err);
/* Runs `VERB -- OPERAND`. The operand and `output` may be NULL. */
int hutch__cli_call(const struct hutch__call *call, const char *verb, const char *operand,
                    struct hutch__buf *output, hutch_error **err);
/* Runs `VERB -- NAME...`, with a name per line of `names`, and gives the JSON array that it prints.
 * Names that fail with the code `absent` are left out. */
int hutch__cli_inspect(const struct hutch__call *call, const char *verb, const char *names,
                       int absent, json_t **out, hutch_error **err);
/* Starts `words` and then `argv`, with its stdin open. */
int hutch__cli_start_relay(struct hutch__words *words, const char *const *argv,
                           struct hutch__child *out, hutch_error **err);
/* Reports a verb's success, with the version that it prints, as a check of `hutch doctor`. */
void hutch__cli_check(const struct hutch__call *call, const char *name, const char *verb,
                      hutch_check_fn visit);
