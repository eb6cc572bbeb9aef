/* File operations. Each runs in a process of its own, as the sandbox's user, so that it has exactly
 * a command's rights and no slow or stuck file can hold the guest up. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "hutch.h"

/* `words` is an operation and its operands. Returns 0, or a failure that it has explained. */
int file_worker_run(char **words, volatile hutch_reason *reason);
/* Whether the worker is writing a file in place, which killing it would leave half done. */
bool file_worker_is_committing(pid_t pid);
