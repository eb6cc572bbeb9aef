/* The short-lived sandbox in which the agent's program is tried or installed. It has the image, the
 * user and the network of the agent's own sandbox. It gets none of that sandbox's files or
 * variables, because what it installs is shared with other projects. */
#pragma once

#include "cli/agent/session.h"

/* `options` are added to those, and this takes ownership of them. */
int setup_sandbox_start(const struct session *session, json_t *options, hutch_sandbox **out,
                        hutch_error **err);
/* Destroys the sandbox, which may be NULL. */
void setup_sandbox_end(hutch_sandbox **sandbox);
#define AUTO_SETUP_SANDBOX HUTCH_CLEANUP(setup_sandbox_end) hutch_sandbox *

/* Runs `program --version` as the agent's sandbox would, with the programs of the directory `bin`.
 * If it does not succeed, this fails with HUTCH_EUNSUPPORTED and the end of its output. */
int setup_sandbox_try(const struct session *session, hutch_sandbox *sandbox, const char *bin,
                      const char *program, hutch_error **err);
/* Returns the end of what a command has printed, as one line. The caller frees it. */
char *end_of_output(const hutch_result *result);

/* Gives a directory, below the agent's directory `kind`, for a program that was prepared for the
 * session's engine and image. `detail` is whatever else tells one such program from another. */
int setup_directory(const struct session *session, const char *kind, const char *detail, char **out,
                    hutch_error **err);
/* Returns the shell line that runs its arguments after the first, with that one on PATH. */
const char *launch_script(const struct session *session);
/* Waits until no other run is preparing that directory. Closing *out releases the lock. */
int setup_lock(const struct session *session, const char *directory, int *out, hutch_error **err);
