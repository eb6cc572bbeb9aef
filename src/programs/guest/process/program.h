/* Finding and executing a program. Safe after vfork. These return only if nothing could be
 * executed, with the code to exit with, having said why on `complaints`, which differs from stderr
 * when that is a terminal. */
#pragma once

enum {
    PROGRAM_SPARE_WORDS = 4, /* writable slots that must precede argv, for a shell's own words */
    PROGRAM_NO_SHELL = 1,
};

int program_run(char **argv, char **env, int complaints);
/* argv[0] is a line for sh. */
int program_run_line(char **argv, char **env, int complaints);
