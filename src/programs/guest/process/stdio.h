/* The pipes or the terminal between the guest and a command. */
#pragma once

#include "programs/guest/core/loop.h"
#include "programs/guest/process/launch.h"

/* Opens the launch's stdin, stdout and stderr as its flags ask. `guest_ends` receives the other end
 * of each, which is non-blocking, or -1 where there is none. A failure leaves the launch incomplete
 * and sets errno. */
void stdio_open(struct launch *launch, struct hutch__terminal_size size, int guest_ends[3]);
void stdio_resize(int terminal, struct hutch__terminal_size size);
/* Returns how many bytes wait in a pipe. A terminal cannot tell, so for a terminal this returns the
 * most that it can hold. */
size_t stdio_waiting_bytes(int fd, bool is_terminal);
/* Closes a command's output. If children of the command still hold the other end, they may go on
 * writing, and the guest discards what they write. */
void stdio_close_output(struct watch *watch);
