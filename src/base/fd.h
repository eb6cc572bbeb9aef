/* Descriptors. All are close-on-exec; failures return -1 and set errno. The guest uses this file
 * too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

int hutch__pipe(int ends[2]);
/* A pipe that neither end blocks on, for waking a poll(). */
int hutch__wake_pipe(int ends[2]);
/* Each end gets as large a buffer as the system allows, up to half a MiB. */
int hutch__socket_pair(int ends[2]);
int hutch__stream_socket(int family);
int hutch__tcp_socket(void);
int hutch__accept(int listener);
int hutch__set_nonblocking(int fd);
/* Raises the soft limit as far towards `wanted` as the system allows. macOS starts a process with a
 * limit of 256. Only programs call this; the library leaves the limit to its host. */
void hutch__raise_open_file_limit(size_t wanted);
/* Blocks until everything is written, even if the descriptor is non-blocking. */
int hutch__write_all(int fd, const void *bytes, size_t length);
