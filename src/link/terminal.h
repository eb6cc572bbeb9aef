/* A hutch_terminal carries the size of the caller's terminal to a running request. A resize may
 * come from a signal handler, so it only stores the size and writes to a pipe. */
#pragma once

#include "base/error.h"
#include "wire/requests.h"

/* Fails unless both numbers are between 1 and 65535. */
int hutch__terminal_size_check(unsigned rows, unsigned columns, hutch_error **err);
/* Returns a descriptor that becomes readable after a resize. It stays readable until
 * hutch__terminal_take_size() is called. */
int hutch__terminal_fd(const hutch_terminal *terminal);
struct hutch__terminal_size hutch__terminal_take_size(hutch_terminal *terminal);
