/* Checking a caller's command, and writing it as a request to the guest. */
#pragma once

#include "link/exchange.h"
#include "sandbox/sandbox.h"

/* Appends to the parameters of an exec or spawn request, and fills in its body and limit. */
int hutch__command_encode(const hutch_sandbox *sandbox, const hutch_exec_options *command,
                          struct hutch__request *request, hutch_error **err);
size_t hutch__command_retention(const hutch_exec_options *command);

int hutch__stdin_fd_check(const char *flag, bool wanted, int64_t fd, hutch_error **err);
int hutch__user_check(const char *user, hutch_error **err);
