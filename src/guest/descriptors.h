/* A small message with descriptors attached, over a unix socket. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { DESCRIPTORS_MAX = 4 };

/* Never blocks. */
bool descriptors_send(int socket, const void *bytes, size_t length, const int *fds, size_t count);
/* False unless exactly `count` came. They are close-on-exec. */
bool descriptors_receive(int socket, void *bytes, size_t length, int *fds, size_t count);
