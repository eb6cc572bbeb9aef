/* A command is a shell line or an argv, with its environment and its input. This module checks one,
 * writes it as a request to the guest, and runs it in the foreground (hutch_sandbox_exec).
 * Background processes and file operations are described to the guest in the same way. */
#pragma once

#include "link/exchange.h"
#include "sandbox/sandbox.h"

/* Checks `command`, appends it to the parameters of an exec or spawn request, and fills in the
 * request's body and time limit. */
int hutch__command_encode(const hutch_sandbox *sandbox, const hutch_exec_options *command,
                          struct hutch__request *request, hutch_error **err);
/* Writes a request's body. The special user name "host" is replaced by the uid and gid that the
 * calling process has inside the container. `cwd`, `user` and `env` may be NULL. */
int hutch__command_write_body(const hutch_sandbox *sandbox, struct hutch__request *request,
                              const char *cwd, const char *user, const char *const *argv,
                              const char *const *env, hutch_error **err);
/* Returns how many bytes of each stream the command wants to have retained. */
size_t hutch__command_retained_bytes(const hutch_exec_options *command);

/* Checks an option `stdin_fd`, which may be used only together with the flag `flag_name`. If that
 * flag is set, `fd` must be an open descriptor. Otherwise `fd` must be 0. */
int hutch__stdin_fd_check(const char *flag_name, bool flag_is_set, int64_t fd, hutch_error **err);
/* Checks the form of a user, which may be NULL. Only the sandbox knows whether the user exists. */
int hutch__user_check(const char *user, hutch_error **err);
