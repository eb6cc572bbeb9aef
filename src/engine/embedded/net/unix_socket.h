/* Unix sockets in a directory whose path may be too long for a socket address. These return a
 * non-blocking descriptor, or -1 with errno set. */
#pragma once

int hutch__socket_listen(const char *directory, const char *name);
int hutch__socket_connect(const char *directory, const char *name);
