/* Waiting for descriptors, in ways that work alike on Linux and macOS. */
#pragma once

#include <poll.h>
#include <stdbool.h>

/* poll(), for a set that includes a descriptor of the caller's. The poll() of macOS answers
 * POLLNVAL for most devices, /dev/tty among them, and this function then waits with select(). */
int hutch__poll(struct pollfd *fds, nfds_t count, int timeout_ms);
/* Whether the other end of a pipe or socket has gone; it does not wait. Linux also reports that to
 * a poll() that asks for no events. macOS does not, so a caller has to ask at intervals. */
bool hutch__has_lost_reader(int fd);
