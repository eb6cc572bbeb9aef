/* Running one of the engine's commands as a step of a save or a reset. */
#pragma once

#include "engine/program/program.h"

/* Runs the command to its end, even if the call is cancelled, since the engine would carry on
 * anyway. The program inherits `lock`. So if this process is killed, whoever cleans up after it
 * waits until the program has ended too. `file`, unless it is -1, becomes its descriptor 3. */
int hutch__step_run(const struct hutch__call *call, const struct hutch__lock *lock,
                    const struct hutch__words *words, int file, hutch_error **err);
/* The same for `PROGRAM VERB -- FIRST SECOND`. `second` may be NULL. */
int hutch__step_call(const struct hutch__call *call, const struct hutch__lock *lock,
                     const char *verb, const char *first, const char *second, hutch_error **err);
