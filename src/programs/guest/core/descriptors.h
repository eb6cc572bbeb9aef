/* Helpers for file descriptors, mainly for passing them between processes over a unix socket. */
#pragma once

#include <sys/types.h>

#include "wire/fields.h"

enum { DESCRIPTORS_MAX = 4 };

/* Sends a small message with descriptors attached. The call never blocks. */
bool descriptors_send(int socket, const void *bytes, size_t length, const int *fds, size_t count);
/* Returns false unless exactly `count` descriptors arrived. They are close-on-exec. */
bool descriptors_receive(int socket, void *bytes, size_t length, int *fds, size_t count);
/* Closes every descriptor from `first` on, in a child that has just been forked. */
void descriptors_close_from(int first);
/* Writes the message for EMFILE, with its remedy. */
void descriptors_explain_limit(char *message, size_t size);
/* Reads a whole file, and points `in` at its bytes. Returns those bytes, which the caller frees. On
 * failure, this returns NULL and sets errno. */
char *descriptor_read_file(int fd, struct hutch__reader *in);
/* Returns the pid of a socket's peer, or 0 unless the peer is our own user in our own container. */
pid_t socket_trusted_peer(int socket);
