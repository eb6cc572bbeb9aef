/* The pipes or the terminal between the guest and a command. */
#pragma once

#include "programs/guest/core/loop.h"
#include "programs/guest/process/launch.h"

/* Fills in the launch's stdin, stdout and stderr by its flags, and `ours` with the non-blocking far
 * ends, or -1 where there is none. A failure leaves the launch incomplete and errno set. */
void stdio_open(struct launch *launch, struct hutch__size size, int ours[3]);
void stdio_resize(int terminal, struct hutch__size size);
/* For a terminal, the most that it can hold. */
size_t stdio_waiting_bytes(int fd, bool is_terminal);
/* Closes an output. Children that still hold it may go on writing: it is drained while they do. */
void stdio_drain(struct watch *watch);
