/* Checking a caller's command, and writing it as a request to the guest. */
#pragma once

#include "sandbox/exchange.h"
#include "sandbox/sandbox.h"

/* Fills in the request's kind, parameters, body and limit. */
int hutch__command_encode(const hutch_sandbox *sandbox, const hutch_exec_options *command,
                          struct hutch__request *request, hutch_error **err);
