/* Unix sockets in a directory whose path may be too long for a socket address. On Linux the address
 * can name the directory by a descriptor, through /proc. On macOS the whole path may have 252
 * bytes, and a longer one is ENAMETOOLONG. */
#pragma once

#include <stdbool.h>

/* The longest file name that fits in such an address. */
enum { HUTCH_SOCKET_NAME_MAX = 76 };

/* These two return a non-blocking descriptor, or -1 with errno set. */
int hutch__socket_listen(const char *directory, const char *name);
int hutch__socket_connect(const char *directory, const char *name);
/* Whether the file is a socket on which nothing listens. */
bool hutch__socket_is_stale(const char *directory, const char *name);
