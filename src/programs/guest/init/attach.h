/* The verbs by which a host reaches a container whose init is not the guest. */
#pragma once

/* Lends stdin and stdout to the daemon, and exits when the daemon is done with them. If there is no
 * daemon it forks one, and returns only there, with the socket to listen on. */
int attach(const char *workdir, const char *flags);
/* As root: makes the working directory, or takes the one that the engine made, for UID:GID. */
int attach_own(const char *workdir, const char *owner);
