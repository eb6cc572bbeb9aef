/* Handing descriptors to another process: a small message carries them over a unix socket. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { DESCRIPTORS_MAX = 4 };

/* Never blocks. */
bool descriptors_send(int socket, const void *bytes, size_t length, const int *fds, size_t count);
/* False unless exactly `count` came. They are close-on-exec. */
bool descriptors_receive(int socket, void *bytes, size_t length, int *fds, size_t count);
/* For a forked child, which keeps only those below `first`. */
void descriptors_close_from(int first);
/* The message for EMFILE. */
void descriptors_explain_limit(char *message, size_t size);
