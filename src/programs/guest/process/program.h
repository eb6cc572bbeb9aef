/* Finds a program and executes it, as a shell would. Everything here is safe after vfork. */
#pragma once

#include <stdbool.h>

enum {
    PROGRAM_SPARE_WORDS = 4, /* This many writable slots must precede argv, for sh's own words. */
    PROGRAM_NO_SHELL = 1,    /* program_run_line() returns this if the image has no sh. */
};

enum program_start {
    PROGRAM_STARTED,
    PROGRAM_NOT_STARTED,
    /* The name is not in PATH, so sh was asked to run it as a builtin. */
    PROGRAM_LEFT_TO_SHELL,
};

/* This function and the next return only if nothing could be executed. They then write the cause to
 * `error_fd`, and return the code to exit with. `error_fd` is separate from stderr, so that the
 * cause can reach the host as an error even if the command's stderr is a terminal. Before
 * program_run() falls back to sh, it updates *start for program_never_started(). */
int program_run(char **argv, char **env, int error_fd, volatile enum program_start *start);
/* Runs argv[0] as a shell command line, with `sh -c`. */
int program_run_line(char **argv, char **env, int error_fd);

/* Returns whether a process that ended with `wait_status` never executed its program. */
bool program_never_started(enum program_start start, int wait_status);
