/* What carries over from one command to the next: the directory and the exported variables.
 *
 * A command begins with the state as it is at its start. When it has ended, only what it changed is
 * taken over. So commands that run side by side do not undo each other's changes, and where two
 * change the same thing, the one whose end is reported last wins. */
#pragma once

#include "workspace/tool.h"

/* A copy of the state, for one command. */
struct hutch__shell_snapshot {
    char *directory;
    char *exports;
    char *bash;
};

/* Returns NULL if memory runs out. */
struct hutch__shell *hutch__shell_new(void);
void hutch__shell_free(struct hutch__shell *shell);
int hutch__shell_snapshot(struct hutch__shell *shell, struct hutch__shell_snapshot *out,
                          hutch_error **err);
void hutch__shell_snapshot_clear(struct hutch__shell_snapshot *snapshot);
/* Goes back to the sandbox's working directory. */
void hutch__shell_forget_directory(struct hutch__shell *shell);
/* Takes over the changes of a command that has ended, from its report (see shell_script.h), and
 * tells the model of a new directory and of the guest's remarks. A command that was killed changes
 * nothing. */
int hutch__shell_update(struct hutch__tool_call *call, const struct hutch__buf *report,
                        const hutch_result *result, hutch_error **err);
