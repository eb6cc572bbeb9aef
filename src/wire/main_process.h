/* The verbs of the guest that stand before a container's main process, on the engines where the
 * guest is not the init. A container stores them in its command line, so they must never change. */
#pragma once

/* `guest idle [PROGRAM...]` runs the program, if there is one, and then waits until it is told to
 * stop. It takes the place of the default command. */
#define HUTCH_IDLE_VERB "idle"
/* `guest within DIRECTORY PROGRAM...` runs the program in a directory that may not exist yet. It
 * makes the directory, or waits until root has made it. */
#define HUTCH_WITHIN_VERB "within"

/* If the entrypoint exits and the container goes on without it, the container's log gets a line of
 * this text and the exit code, after the entrypoint's own output. */
#define HUTCH_ENTRYPOINT_EXITED "hutch: the entrypoint exited with "

/* A start waits up to this long to see whether the container's main process exits at once. After
 * that, hutch assumes that the process will keep running. */
enum { HUTCH_SETTLE_MS = 250 };
/* A new container with the default command waits longer, for its entrypoint to exit or to run that
 * command. Tools that are written in Python or Java take that long to refuse their arguments. */
enum { HUTCH_ENTRYPOINT_SETTLE_MS = 2000 };
