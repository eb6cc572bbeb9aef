/* The script in which a model's command runs, and the report that the script writes.
 *
 * Each command has a shell of its own, which is bash if the image has it. The script first repeats
 * what earlier commands exported. For a command in the foreground, it then sends stderr to stdout,
 * and uses the real stderr to report the directory and the variables before and after the command.
 * So it needs no file in the sandbox, and works on every transport. */
#pragma once

#include "base/error.h"
#include "base/process/words.h"

enum {
    HUTCH_TOOL_COMMAND_MAX = 1 << 20,
    HUTCH_SHELL_REPORT_MAX = 2 << 20,
};

enum hutch__shell_mode {
    HUTCH_SHELL_FOREGROUND, /* stdin is empty, and the script writes a report */
    HUTCH_SHELL_BACKGROUND,
    HUTCH_SHELL_TERMINAL,
};

struct hutch__shell_input {
    enum hutch__shell_mode mode;
    const char *command;
    const char *exports;   /* statements to run first */
    const char *directory; /* where the last command ended, or NULL */
    const char *bash;      /* its path, or NULL if the script has to look for it */
};

struct hutch__shell_script {
    /* This has the program, its environment and its directory. It points into the script and into
     * its input. */
    hutch_exec_options exec;
    const char *argv[5];
    struct hutch__words env;
};

int hutch__shell_script_init(struct hutch__shell_script *script,
                             const struct hutch__shell_input *input, hutch_error **err);
/* Makes the script run as if its input had named no bash. */
void hutch__shell_script_look_for_bash(struct hutch__shell_script *script);
void hutch__shell_script_clear(struct hutch__shell_script *script);

struct hutch__shell_report {
    const char *bash; /* its path, or empty if another shell ran */
    const char *first_directory;
    const char *first_exports;
    /* What the guest wrote to the real stderr while the command ran, such as why it killed a
     * program. This part is set even if the report ends within it. */
    const char *remarks;
    const char *last_directory; /* empty if the command has removed it */
    const char *last_exports;
};

/* Returns where the report begins in a piece of stderr, or NULL. */
const char *hutch__shell_report_find(const char *bytes, size_t length);
/* Sets the members of `out` for the parts that are complete, and the others to NULL. They point
 * into `text`. */
void hutch__shell_report_parse(const struct hutch__buf *text, struct hutch__shell_report *out);
