/* A hutch_terminal carries the size of the caller's terminal to a running request. A resize may
 * come from a signal handler, so it only stores the size and writes to a pipe. */
#pragma once

#include "base/error.h"
#include "wire/requests.h"

/* Fails unless a terminal can have this size. */
int hutch__terminal_size_check(unsigned rows, unsigned columns, hutch_error **err);
/* Returns a descriptor that is readable from a resize until hutch__terminal_take_size(). */
int hutch__terminal_fd(const hutch_terminal *terminal);
struct hutch__terminal_size hutch__terminal_take_size(hutch_terminal *terminal);
