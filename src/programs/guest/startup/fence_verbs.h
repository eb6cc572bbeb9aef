/* The verbs `fence` and `enter`, which wire/fence.h describes. They serve the engines on which the
 * guest is not the container's init. */
#pragma once

/* Returns the exit code. */
int fence_verb_run(char **words);
int find_guest_verb_run(char **directories);
_Noreturn void enter_verb_run(const char *flags, const char *user, const char *dropped,
                              char **argv);
