#include "transport/exec_script.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "transport/guest_delivery.h"
#include "wire/machine.h"

/* This is the fixed part of the script. It follows the part that is written for each command, which
 * sets $hutch_job and $hutch_seconds, and defines enter() and run().
 *
 * Descriptor 3 is the exec's stdin, 4 and 5 are the command's stdout and stderr, and 6 is the
 * exec's stderr. The script's own error messages are dropped. say() prints a mark, and $hutch_n is
 * a scratch variable. */
/* clang-format off */
static const char wrapper[] =
    HUTCH_SH_KILL_JOB
    "say() { printf '\\001%s%s\\n' $hutch_job \"$1\"; }\n"
    "trap '' VTALRM TERM INT HUP\n"
    "exec 3<&0 6>&2 2>/dev/null\n"
    "hutch_sh=$(command -v sh)\n"
    "enter || { say cwd >&6; exit; }\n"
    HUTCH_SH_READ_BOOT_ID
    "say \"ready $$ $hutch_boot\" >&6\n"
    "read -r hutch_n || exit\n"
    "{ {\n"
    /* The first stage of the pipeline is the timer. It passes its pid on, and kills the job when
     * the time is up. */
    "  { sh -c 'echo $$; exec sleep $0' $hutch_seconds && kill_job $hutch_job $$; } 4>&- 5>&- |\n"
    /* The second stage passes on the timer's pid and its own, and then the command's input. If the
     * exec's stdin ends after that, hutch has gone away on the host, and the job is killed. */
    "  { read -r hutch_n; sh -c 'echo $0 $PPID' $hutch_n; exec <&3\n"
    "    while read -r hutch_n && [ $hutch_n != 0 ] && head -c $hutch_n; do say more >&5; done\n"
    "    exec >/dev/null; cat; (kill_job $hutch_job $$ &); } 4>&- |\n"
    /* The third stage runs the command, and then ends the other two. If the timer has already
     * exited, the command has timed out. A stop of the sandbox sends URG to every process. Others
     * ignore that by default, but this stage then reports " stopped". */
    "  { read -r hutch_timer hutch_input; hutch_stop=; trap 'hutch_stop=\" stopped\"' URG\n"
    "    (trap - VTALRM TERM INT HUP; run) >&4 2>&5 3<&- 4>&- 5>&- 6>&-; hutch_n=$?\n"
    "    kill -9 $hutch_input; hutch_n=$hutch_n$hutch_stop\n"
    "    kill -9 $hutch_timer || { kill_job $hutch_job $$; hutch_n=timeout; }\n"
    "    say \"end $hutch_n\" >&4; say \"end $hutch_n\" >&5; }\n"
    /* These two cats keep the exec open for as long as the command's children hold its output. */
    "} 5>&1 | cat >&6; } 4>&1 | cat\n"
    /* The last cat keeps the exec open until the host, having read all output, closes its stdin. */
    "exec cat >/dev/null\n";
/* clang-format on */

static void append_argument(struct hutch__buf *script, const char *word)
{
    hutch__buf_append(script, " ", 1);
    hutch__text_append_shell_word(script, word, true);
}

static bool is_shell_variable_name(const char *name, size_t length)
{
    return length > 0 && !strchr(HUTCH_DIGITS, name[0]) &&
           strspn(name, HUTCH_ALPHANUMERIC "_") == length;
}

static int write_exports(struct hutch__buf *script, struct hutch__strings env, hutch_error **err)
{
    /* These are the defaults that the guest would give. Podman sets HOME before the user has one.
     */
    hutch__buf_printf(
        script,
        "export LANG=\"${LANG-" HUTCH_DEFAULT_LANG "}\" SHELL=\"${SHELL-/bin/sh}\" "
        "USER=\"${USER-$(id -un 2>/dev/null)}\"; "
        "[ -n \"${HOME#/}\" ] || [ ! -d \"/home/$USER\" ] || export HOME=\"/home/$USER\"; ");
    hutch__buf_printf(script, "export HUTCH_JOB=$hutch_job");
    for (uint32_t i = 0; i < env.count; i++) {
        const char *entry = hutch__read_string(&env.items);
        size_t name_length = strcspn(entry, "=");
        if (!is_shell_variable_name(entry, name_length))
            return hutch__fail(
                err, HUTCH_EUNSUPPORTED,
                "the transport 'exec' can set only variables that a shell can name; rename %.*s",
                (int)HUTCH_MIN(name_length, 100), entry);
        append_argument(script, entry);
    }
    hutch__buf_printf(script, "; ");
    return 0;
}

/* Writes enter(), which changes to the command's cwd. A relative one starts at `working_dir`. */
static int write_enter_function(struct hutch__buf *script, const char *working_dir,
                                const struct hutch__exec_body *body, hutch_error **err)
{
    const char *after_home = hutch__path_after_home(body->cwd);
    hutch__buf_printf(script, "enter() { ");
    if (after_home) {
        /* HOME is the command's own. A subshell keeps its variables from the rest of the script. */
        hutch__buf_printf(script, "hutch_n=$(");
        HUTCH_TRY(write_exports(script, body->env, err));
        hutch__buf_printf(script, "printf %%s \"$HOME\"); [ \"${hutch_n#/}\" != \"$hutch_n\" ] && "
                                  "cd -P \"$hutch_n\"");
    } else {
        hutch__buf_printf(script, "cd -P ");
        if (*body->cwd != '/') {
            hutch__text_append_shell_word(script, working_dir, true);
            hutch__buf_printf(script, "/");
        }
    }
    hutch__text_append_shell_word(script, after_home ? after_home : body->cwd, true);
    hutch__buf_printf(script, "; }\n");
    return 0;
}

static void write_shell_line(struct hutch__buf *script, const char *line)
{
    if (strlen(line) < HUTCH_WORD_MAX) {
        hutch__buf_printf(script, "exec \"$hutch_sh\" -c --");
        append_argument(script, line);
        return;
    }
    /* Linux refuses an argument of this length, so the shell reads the line from a pipe. */
    hutch__buf_printf(script, "{ printf 'exec 9<&-;%%s'");
    append_argument(script, line);
    hutch__buf_printf(script,
                      " | exec \"$hutch_sh\" -c '. /proc/self/fd/9' sh 9<&0 <&8 8<&-; } 8<&0");
}

/* A shell exits with 126 or 127 when it cannot start a program, but so may the program. To tell the
 * two apart, the script looks for the program first, and prints the mark "unstartable" if it cannot
 * be run. The check uses builtins only. */
static void write_program_check(struct hutch__buf *script, const char *job_id, const char *program)
{
    if (strchr(program, '/')) {
        hutch__buf_printf(script, "[ -f");
        append_argument(script, program);
        hutch__buf_printf(script, " ] && [ -x");
        append_argument(script, program);
        hutch__buf_printf(script, " ]");
    } else {
        /* Otherwise `command -v` would take the script's own functions for programs. */
        hutch__buf_printf(script, "unset -f enter run say job_pids kill_job; command -v --");
        append_argument(script, program);
        hutch__buf_printf(script, " >/dev/null 2>&1");
    }
    hutch__buf_printf(script, " || printf '\\001%%s\\n' %sunstartable; ", job_id);
}

static void write_argv(struct hutch__buf *script, const char *job_id, struct hutch__strings argv)
{
    const char *program = hutch__read_string(&argv.items);
    write_program_check(script, job_id, program);
    hutch__buf_printf(script, "exec \"$hutch_sh\" -c '\"$@\"' sh");
    append_argument(script, program);
    for (uint32_t i = 1; i < argv.count; i++)
        append_argument(script, hutch__read_string(&argv.items));
}

int hutch__exec_script_write(struct hutch__buf *script, const char *job_id, const char *working_dir,
                             const struct hutch__exec_parameters *parameters,
                             const struct hutch__exec_body *body, hutch_error **err)
{
    /* The script always has a timer, so a command without a timeout gets the longest one. */
    uint64_t ms = parameters->timeout_ms ? parameters->timeout_ms : HUTCH_DURATION_MAX_MS;
    hutch__buf_printf(script, "hutch_job=%s hutch_seconds=%llu.%03u\n", job_id,
                      (unsigned long long)ms / 1000, (unsigned)(ms % 1000));
    HUTCH_TRY(write_enter_function(script, working_dir, body, err));

    hutch__buf_printf(script, "run() { ");
    if (parameters->flags & HUTCH_EXEC_WIRE_MERGE)
        hutch__buf_printf(script, "exec 2>&1; ");
    HUTCH_TRY(write_exports(script, body->env, err));
    struct hutch__strings argv = body->argv;
    if (parameters->flags & HUTCH_EXEC_WIRE_SHELL)
        write_shell_line(script, hutch__read_string(&argv.items));
    else
        write_argv(script, job_id, argv);
    hutch__buf_printf(script, "; }\n%s", wrapper);
    return script->failed ? hutch__fail_memory(err) : 0;
}

int hutch__exec_script_run(const struct hutch__call *call, const struct hutch__container *container,
                           const char *user, const char *script, const char *first,
                           const char *second, const char *third, struct hutch__buf *output,
                           hutch_error **err)
{
    const char *argv[] = { "sh", "-c", script, "sh", first, second, third, NULL };
    struct hutch__subprocess process = { .name = "sh in the container",
                                         .argv = argv,
                                         .output = output };
    return hutch__run_inside(call, container, user, process, err);
}
