/* A file worker is a process that carries out one file operation. It runs as the sandbox's user, so
 * it has exactly a command's rights, and no slow or stuck file can block the guest. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "hutch.h"

/* `words` holds an operation and its operands, as docs/protocol.md lists them. Returns 0, or an
 * enum hutch__failure after explaining it on stderr and setting *reason. */
int file_worker_run(char **words, volatile hutch_reason *reason);
/* Returns how many of the operation's first operands are paths. */
size_t file_worker_count_paths(char **words);
enum { FILE_WORKER_PATHS_MAX = 2 };
/* Returns whether the worker is writing a file in place. A kill would leave it half written. */
bool file_worker_is_committing(pid_t pid);
