/* Finding and executing a program. Safe after vfork. These return only if nothing could be
 * executed, with the code to exit with, having said why on `complaints`, which differs from stderr
 * when that is a terminal. */
#pragma once

#include <stdbool.h>

enum {
    PROGRAM_SPARE_WORDS = 4, /* writable slots that must precede argv, for a shell's own words */
    PROGRAM_NO_SHELL = 1,
};

/* Whether the program was executed. */
enum program_start {
    PROGRAM_STARTED,
    PROGRAM_NOT_STARTED,
    /* The name is not in PATH, so sh was asked to run it as a builtin. */
    PROGRAM_LEFT_TO_SHELL,
};

/* Returns whether a process that ended with `wait_status` never executed its program. */
bool program_never_started(enum program_start start, int wait_status);

/* This changes *start before it hands a program that it could not execute to sh. */
int program_run(char **argv, char **env, int complaints, volatile enum program_start *start);
/* argv[0] is a line for sh. */
int program_run_line(char **argv, char **env, int complaints);
