/* The verbs `idle` and `within`, which wire/main_process.h describes. */
#pragma once

/* `argv` is the guest's whole command line. */
_Noreturn void idle_verb_run(char **argv);
_Noreturn void within_verb_run(const char *directory, char **program);
/* Becomes the program, or exits as a shell would. */
_Noreturn void exec_or_exit(char **program);
