/* The verbs `guest attach` and `guest own`. A host runs them through the engine's `exec`, to reach
 * a container whose init is not the guest. The guest then runs as a daemon in that container. */
#pragma once

/* Passes stdin and stdout to the daemon, which uses them as a link, and exits when that link ends.
 * If there is no daemon yet, this forks one. The function returns only in that new daemon, and its
 * result is the listening socket. `flags` holds the letters that wire/attach.h defines. */
int attach_verb_run(const char *workdir, const char *flags);
/* Runs as root, and gives the working directory to `owner`, which is UID:GID. A missing directory
 * is made first. One that is not as the engine would have made it keeps its owner; see
 * workdir_is_engine_made(). It also completes the machine and that user; see machine/. Returns the
 * exit code. */
int own_verb_run(const char *workdir, const char *owner);
