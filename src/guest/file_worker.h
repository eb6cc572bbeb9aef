/* File operations. Each runs in a process of its own, as the sandbox's user, so that it has exactly
 * a command's rights and no slow or stuck file can hold the guest up. */
#pragma once

/* `words` is an operation and its operands. Returns 0, or a failure that it has explained. */
int file_worker_run(char **words);
