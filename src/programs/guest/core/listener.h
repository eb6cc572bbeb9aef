/* Accepting links. An init's socket is private to the host. A daemon's is abstract, which works on
 * a read-only root but shows to a whole network namespace, so each side checks the other. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* For an init, the first link is that of whoever started the sandbox, and may own it. */
void listener_open(int fd, bool first_is_owner);
void listener_close(void);
/* After a link has closed. */
void listener_resume(void);
/* The pid at the other end, or 0 unless that is our own user in our own container. */
pid_t listener_trusted_peer(int socket);
/* Keeps its name taken, and leaves those who connect waiting. */
void listener_ignore(void);
