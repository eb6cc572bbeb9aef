/* Passing a sandbox's `env` to `PROGRAM run`.
 *
 * A value may be a secret, so it must never be in a command line, which any user can read. Most
 * variables go in an env file, which is unlinked and is passed as a descriptor. A value that does
 * not fit on a line of that file has to go in the program's own environment. That is refused for
 * any variable that could change what the program does on the host. */
#pragma once

#include "base/process/words.h"
#include "engine/engine.h"

struct hutch__run_environment {
    int env_file; /* passed to the program as descriptor 3; -1 if there is none */
    struct hutch__words program_env; /* the program's own environment, as NAME=VALUE */
};

/* Whether a variable of that name could change what an engine's program does on the host. */
int hutch__variable_steers_program(const char *name, bool *out, hutch_error **err);
/* Refuses the variables of the call's spec that cannot be passed safely. */
int hutch__run_environment_check(const struct hutch__call *call, hutch_error **err);
/* Fills in *out, whose `env_file` must be -1, and adds the flags that refer to it to `words`. */
int hutch__run_environment_prepare(struct hutch__run_environment *out,
                                   const struct hutch__call *call, struct hutch__words *words,
                                   hutch_error **err);
void hutch__run_environment_clear(struct hutch__run_environment *environment);
