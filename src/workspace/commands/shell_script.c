#include "workspace/commands/shell_script.h"

#include <string.h>

/* Linux refuses an argument or a variable of 128 KiB. */
enum { VARIABLE_BYTES_MAX = 100000 };

/* The script and the command travel in variables. In an argument, `pkill -f NAME` would find NAME
 * in its own shell's command line, and kill that shell. */
#define RUN_SCRIPT "eval \"$__hutch_script\""
static const char find_bash_and_run_script[] =
    "command -v bash >/dev/null && exec bash -c '" RUN_SCRIPT "' bash; " RUN_SCRIPT;

/* The parts of the report follow this marker, each with a NUL after it. */
static const char report_marker[] = "\0hutch-shell";

/* Each script is one line, so that an error in the command has the command's own line number.
 *
 * The trap for EXIT covers `exit` and `set -e`, and the call at the end covers a command that sets
 * its own such trap. A shell puts the other traps off until its program has ended. Without them, a
 * signal for that program would end the shell at once, and what the program printed afterwards
 * would be lost. */
/* clang-format off */
static const char foreground_script[] =
    "exec 9>&2 2>&1 </dev/null;"
    "{ printf '\\0hutch-shell\\0%s\\0%s\\0' \"${BASH_VERSION:+$BASH}\" \"$PWD\"; export -p;"
    "  printf '\\0'; } >&9;"
    "__hutch_report() {"
    "  if [ -d \"$PWD\" ]; then printf '\\0%s\\0' \"$PWD\"; else printf '\\0\\0'; fi;"
    "  export -p; printf '\\0';"
    "};"
    "trap 'exit 129' HUP; trap 'exit 138' USR1; trap 'exit 140' USR2; trap 'exit 143' TERM;"
    "trap '{ set +eux; [ \"$__hutch_status\" ] || __hutch_report >&9; } 2>/dev/null' EXIT;"
    "eval \"$__hutch_command\" 9>&-;"
    "{ __hutch_status=$?; set +euvx; __hutch_report >&9; } 2>/dev/null;"
    "exit \"$__hutch_status\"";

/* A shell replaces itself with the last program of `-c`, but not with that of `eval`. A signal for a
 * server then meets no shell that would die of it first. */
static const char background_script[] =
    "[ ${#__hutch_command} -gt 30000 ] ||"
    "  exec \"${__hutch_shell:-/bin/sh}\" -c -- \"$__hutch_command\" \"$0\";"
    "eval \"$__hutch_command\"";
/* clang-format on */

/* Passes `text` in as many variables as it needs. `script` gets the statements that join them in
 * the shell variable `name`, which is not exported. */
static void pass_text(struct hutch__words *env, const char *name, const char *text,
                      struct hutch__buf *script)
{
    size_t count = 0;
    hutch__buf_printf(script, "%s=", name);
    for (; *text; count++) {
        size_t length = strnlen(text, VARIABLE_BYTES_MAX);
        hutch__words_add(env, "%s%zu=%.*s", name, count, (int)length, text);
        hutch__buf_printf(script, "$%s%zu", name, count);
        text += length;
    }
    hutch__buf_printf(script, ";unset __hutch_script");
    for (size_t i = 0; i < count; i++)
        hutch__buf_printf(script, " %s%zu", name, i);
    hutch__buf_printf(script, ";");
}

static void write_script(struct hutch__words *env, const struct hutch__shell_input *input,
                         struct hutch__buf *script)
{
    bool is_foreground = input->mode == HUTCH_SHELL_FOREGROUND;
    pass_text(env, "__hutch_command", input->command, script);
    /* This comes first, because the exports may change PATH. */
    if (!is_foreground)
        hutch__buf_printf(script, "if [ \"$BASH_VERSION\" ]; then __hutch_shell=$BASH; "
                                  "else __hutch_shell=$(command -v sh); fi;");
    if (*input->exports) {
        pass_text(env, "__hutch_exports", input->exports, script);
        /* With `command`, a statement that fails does not end a POSIX shell. */
        hutch__buf_printf(script, "command eval \"$__hutch_exports\" 2>/dev/null;");
    }
    hutch__buf_printf(script, "%s", is_foreground ? foreground_script : background_script);
}

static void add_settings(struct hutch__words *env, enum hutch__shell_mode mode)
{
    /* On a pipe, Python would keep a server's first lines in its buffer. */
    if (mode == HUTCH_SHELL_BACKGROUND)
        hutch__words_add(env, "PYTHONUNBUFFERED=1");
    /* A model reads lines and not a screen, so programs must not redraw, page or indent its input.
     */
    if (mode == HUTCH_SHELL_TERMINAL)
        hutch__words_split(env, "TERM=dumb PAGER=cat GIT_PAGER=cat PYTHON_BASIC_REPL=1");
}

void hutch__shell_script_look_for_bash(struct hutch__shell_script *script)
{
    script->exec.argv = NULL;
    script->exec.command = find_bash_and_run_script;
}

int hutch__shell_script_init(struct hutch__shell_script *script,
                             const struct hutch__shell_input *input, hutch_error **err)
{
    *script = (struct hutch__shell_script){
        .exec = { .size = sizeof(script->exec), .cwd = input->directory },
        .argv = { input->bash, "-c", RUN_SCRIPT, "bash" },
    };
    if (strlen(input->command) > HUTCH_TOOL_COMMAND_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the command is over 1 MiB; put it in a file with write_file");
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    write_script(&script->env, input, &text);
    hutch__words_add(&script->env, "__hutch_script=%s", hutch__buf_text(&text));
    add_settings(&script->env, input->mode);
    /* Without PWD, a shell would forget the symbolic links by which it came here. */
    if (input->directory)
        hutch__words_add(&script->env, "PWD=%s", input->directory);
    script->exec.env = hutch__words_array(&script->env);
    if (text.failed || !script->exec.env)
        return hutch__fail_memory(err);
    script->exec.argv = script->argv;
    if (!input->bash)
        hutch__shell_script_look_for_bash(script);
    if (input->mode == HUTCH_SHELL_BACKGROUND)
        script->exec.flags = HUTCH_EXEC_MERGE_STDERR;
    return 0;
}

void hutch__shell_script_clear(struct hutch__shell_script *script)
{
    free((void *)script->exec.env);
    hutch__words_clear(&script->env);
}

const char *hutch__shell_report_find(const char *bytes, size_t length)
{
    return memmem(bytes, length, report_marker, sizeof(report_marker));
}

void hutch__shell_report_parse(const struct hutch__buf *text, struct hutch__shell_report *out)
{
    *out = (struct hutch__shell_report){ 0 };
    const char **parts[] = { &out->bash,    &out->first_directory, &out->first_exports,
                             &out->remarks, &out->last_directory,  &out->last_exports };
    size_t position = sizeof(report_marker);
    for (size_t i = 0; i < HUTCH_COUNT(parts) && position < text->length; i++) {
        const char *part = text->data + position;
        position += strlen(part) + 1;
        if (position <= text->length || parts[i] == &out->remarks)
            *parts[i] = part;
    }
}
