/* Moving bytes into a pipe without copying them, where the system can. */
#pragma once

#include <sys/types.h>

/* Moves up to `length` bytes from a non-blocking socket into a pipe, and returns how many. It never
 * waits and raises no SIGPIPE. It fails with EAGAIN if the socket is empty or the pipe is full, and
 * with another errno if `pipe_fd` is not a pipe, has no reader, or the system is not Linux. */
ssize_t hutch__splice(int socket, int pipe_fd, size_t length);
