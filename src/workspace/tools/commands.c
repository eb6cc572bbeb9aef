/* The tool that runs a command.
 *
 * A command in the foreground is a background process too, for which the tool waits. So it can run
 * on when the call has to answer, and the sandbox still has the output that the answer left out. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "workspace/commands/answer.h"
#include "workspace/commands/shell.h"
#include "workspace/commands/shell_script.h"
#include "workspace/commands/waiting.h"
#include "workspace/files/path_hint.h"

enum {
    /* With this many rows, gdb seldom asks whether to go on. */
    TERMINAL_ROWS = 1000,
    TERMINAL_COLUMNS = 200,
    /* The guest reports a timeout within this time, unless a command has suspended the guest. */
    TIMEOUT_GRACE_MS = 10000,
};

HUTCH_DEFINE_AUTO(hutch_result)
HUTCH_DEFINE_AUTO(hutch_terminal)

struct command {
    struct hutch__tool_call *call;
    struct hutch__shell_snapshot state;
    struct hutch__shell_script script;
};

static void command_clear(struct command *command)
{
    hutch__shell_script_clear(&command->script);
    hutch__shell_snapshot_clear(&command->state);
}

static int command_init(struct command *command, struct hutch__tool_call *call,
                        enum hutch__shell_mode mode, hutch_error **err)
{
    const char *cwd = hutch__json_string(call->arguments, "cwd");
    command->call = call;
    HUTCH_TRY(hutch__shell_snapshot(call->workspace->shell, &command->state, err));
    struct hutch__shell_input input = {
        .mode = mode,
        .command = hutch__json_string(call->arguments, "command"),
        .exports = command->state.exports,
        .directory = cwd ? NULL : command->state.directory,
        /* Only the foreground notices if bash has gone, and only there does a millisecond count. */
        .bash = mode == HUTCH_SHELL_FOREGROUND ? command->state.bash : NULL,
    };
    HUTCH_TRY(hutch__shell_script_init(&command->script, &input, err));
    hutch_exec_options *exec = &command->script.exec;
    if (cwd)
        exec->cwd = cwd;
    exec->cancel = call->options.cancel;
    return 0;
}

/* A command that was meant for one directory could do harm in another, so it is not run there. */
static int explain_failed_start(const struct command *command, int code, hutch_error **err)
{
    struct hutch__tool_call *call = command->call;
    const char *cwd = hutch__json_string(call->arguments, "cwd");
    if (cwd)
        return hutch__path_add_hint(call, cwd, code, err);
    if (hutch_error_reason(*err) != HUTCH_REASON_BAD_CWD || !command->state.directory)
        return code;
    hutch__shell_forget_directory(call->workspace->shell);
    return hutch__fail(err, code,
                       "the command was not run, because the shell's directory '%.300s' is gone or "
                       "closed to it; the next command starts in %.300s",
                       command->state.directory, hutch_sandbox_working_dir(call->sandbox));
}

/* `code` is the outcome of a spawn or an exec. Two errors leave open whether the command ran. */
static void note_if_started(struct hutch__tool_call *call, int code)
{
    if (code == 0 || code == HUTCH_ELINK_LOST || code == HUTCH_EDEADLINE)
        call->has_started_command = true;
}

static int spawn(const struct command *command, hutch_terminal *terminal, uint64_t *id,
                 hutch_error **err)
{
    hutch_exec_options exec = command->script.exec;
    exec.label = hutch__json_string(command->call->arguments, "command");
    exec.max_retained_bytes = HUTCH_KEPT_OUTPUT_BYTES;
    exec.terminal = terminal;
    int r = hutch_process_spawn(command->call->sandbox, &exec, id, err);
    note_if_started(command->call, r);
    return r < 0 ? explain_failed_start(command, r, err) : 0;
}

/* A process that nobody has been told of could never be ended. */
static void discard_process(const struct hutch__reading *reading)
{
    hutch_sandbox *sandbox = reading->call->sandbox;
    if (hutch_process_kill(sandbox, reading->record.id, NULL, NULL, NULL, NULL) == 0)
        hutch_process_release(sandbox, reading->record.id, NULL, NULL);
}

/* The model still gets the output that arrived before a failure. */
static void print_partial_output(struct hutch__reading *reading)
{
    hutch__reading_flush(reading, false);
    hutch__transcript_write(&reading->transcript, 0, &reading->call->text);
}

/* `advice` is a sentence with a space after it, or empty. */
static void print_pid(const struct hutch__reading *reading, const char *state, uint64_t timeout_ms,
                      const char *advice)
{
    HUTCH_AUTO_BUF struct hutch__buf limit = { 0 };
    if (timeout_ms != HUTCH_NO_TIMEOUT) {
        hutch__buf_printf(&limit, ", for at most ");
        hutch__text_append_duration(&limit, timeout_ms);
        hutch__buf_printf(&limit, " in all");
    }
    hutch__tool_print(reading->call,
                      "[%s with pid %" PRIu64 "%s. %sThe pid is for the process tools; the shell's "
                      "kill does not take it]",
                      state, reading->record.id, hutch__buf_text(&limit), advice);
}

/* Beside `wait_for` or `terminal`, a model means `timeout` for the wait, as it is in the other
 * tools, and would not expect its server or debugger to be killed after it. */
static int choose_times(const struct hutch__tool_call *call, const struct hutch__reading *reading,
                        struct hutch__wait_rule *rule, uint64_t *kill_after_ms, hutch_error **err)
{
    bool has_terminal = hutch__json_flag(call->arguments, "terminal");
    *rule = hutch__wait_for_answer(reading, has_terminal);
    *kill_after_ms = HUTCH_NO_TIMEOUT;
    if (!has_terminal && !reading->awaited.phrases.count)
        return hutch__timeout_argument(call, kill_after_ms, err);
    if (has_terminal && !hutch__json_flag(call->arguments, "background"))
        *rule =
            (struct hutch__wait_rule){ .max_ms = HUTCH_DEFAULT_WAIT_MS, .ends_at_prompt = true };
    return hutch__wait_as_long_as_asked(call, has_terminal, rule, err);
}

static int start_in_background(struct hutch__tool_call *call, struct hutch__reading *reading,
                               hutch_error **err)
{
    bool has_terminal = hutch__json_flag(call->arguments, "terminal");
    HUTCH_CLEANUP(command_clear) struct command command = { 0 };
    HUTCH_AUTO(hutch_terminal) terminal = NULL;
    HUTCH_TRY(command_init(&command, call,
                           has_terminal ? HUTCH_SHELL_TERMINAL : HUTCH_SHELL_BACKGROUND, err));
    struct hutch__wait_rule rule;
    HUTCH_TRY(choose_times(call, reading, &rule, &command.script.exec.timeout_ms, err));
    if (has_terminal)
        HUTCH_TRY(hutch_terminal_new(&terminal, TERMINAL_ROWS, TERMINAL_COLUMNS, err));
    struct hutch__process_record record = { .is_new = !reading->awaited.phrases.count };
    HUTCH_TRY(spawn(&command, terminal, &record.id, err));
    hutch__reading_init(reading, call, &record);
    int r = hutch__wait(reading, rule, err);
    if (r == 0)
        r = hutch__answer_about_process(reading, err);
    if (r < 0) {
        discard_process(reading);
        return r;
    }
    if (reading->ended)
        hutch__tool_print(call, "[It has already ended; its pid was %" PRIu64 "]", record.id);
    else
        print_pid(reading, "Running in the background", command.script.exec.timeout_ms, "");
    return 0;
}

/* The transport `exec` has no background processes, so there a call lasts as long as its command.
 */
static int run_without_process(struct command *command, struct hutch__reading *reading,
                               hutch_error **err)
{
    hutch_exec_options *exec = &command->script.exec;
    exec->max_retained_bytes = HUTCH_RETAIN_NOTHING;
    exec->on_output = hutch__reading_add_output;
    exec->user_data = reading;
    HUTCH_AUTO(hutch_result) result = NULL;
    int r = hutch_sandbox_exec(command->call->sandbox, exec, &result, err);
    note_if_started(command->call, r);
    if (r == 0)
        return hutch__answer_with_output(reading, result, err);
    print_partial_output(reading);
    return explain_failed_start(command, r, err);
}

/* Waits until the command has ended, or the call must answer. A command must not outlive its
 * timeout, and if the guest does not end it, only stopping the sandbox can. */
static int wait_for_command(struct hutch__reading *reading, uint64_t timeout_ms, hutch_error **err)
{
    uint64_t overdue_ms = timeout_ms;
    if (timeout_ms != HUTCH_NO_TIMEOUT)
        overdue_ms += TIMEOUT_GRACE_MS;
    uint64_t wait_ms = hutch__wait_limit(reading->call, overdue_ms);
    int r = hutch__reading_follow(reading, wait_ms, err);
    bool is_overdue = r == 0 && !reading->ended && wait_ms == overdue_ms;
    if (r != HUTCH_EDEADLINE && !is_overdue)
        return r;
    hutch__error_clear(err);
    HUTCH_TRY(hutch_sandbox_stop(reading->call->sandbox, NULL, err));
    return hutch__fail(
        err, HUTCH_EDEADLINE,
        "the sandbox stopped answering, so it was stopped; the next command restarts "
        "it with its files");
}

static int explain_failed_wait(struct hutch__reading *reading, int code, hutch_error **err)
{
    print_partial_output(reading);
    if (code != HUTCH_ELINK_LOST && code != HUTCH_ENOT_FOUND)
        return code;
    return hutch__fail(err, code,
                       "the sandbox was stopped or lost during the command, so its result is "
                       "unknown; check what it did before you run it again");
}

static int hand_over(struct hutch__reading *reading, uint64_t timeout_ms, hutch_error **err)
{
    HUTCH_TRY(hutch__answer_about_process(reading, err));
    print_pid(reading, "Still running", timeout_ms,
              "Do not run it again: get_process_output with wait gives the rest. ");
    return 0;
}

static int answer_about_command(struct hutch__reading *reading, uint64_t timeout_ms,
                                hutch_error **err)
{
    if (!reading->ended)
        return hand_over(reading, timeout_ms, err);
    hutch__reading_flush(reading, false);
    if (hutch__transcript_is_cut(&reading->transcript))
        return hutch__answer_about_process(reading, err);
    HUTCH_TRY(hutch__answer_with_output(reading, reading->ended->result, err));
    hutch_process_release(reading->call->sandbox, reading->record.id, NULL, NULL);
    return 0;
}

/* Runs the command until it has ended, or the call must answer. */
static int run_as_process(struct command *command, struct hutch__reading *reading,
                          hutch_error **err)
{
    struct hutch__process_record record = { .is_unfinished_command = true };
    int r = spawn(command, NULL, &record.id, err);
    hutch__reading_init(reading, command->call, &record);
    HUTCH_TRY(r);
    r = wait_for_command(reading, command->script.exec.timeout_ms, err);
    if (r == 0)
        return 0;
    discard_process(reading);
    return explain_failed_wait(reading, r, err);
}

/* If the bash of the last command has been removed since, nothing has run, so the command is
 * started again with whichever shell is left. */
static int repeat_if_bash_is_gone(struct command *command, struct hutch__reading *reading,
                                  hutch_error **err)
{
    if (!command->state.bash || !reading->ended ||
        !hutch_result_not_started(reading->ended->result))
        return 0;
    discard_process(reading);
    uint64_t last_lines = reading->transcript.last_lines;
    hutch__reading_clear(reading);
    *reading = (struct hutch__reading){ .transcript.last_lines = last_lines };
    hutch__shell_script_look_for_bash(&command->script);
    return run_as_process(command, reading, err);
}

static int run_in_foreground(struct hutch__tool_call *call, struct hutch__reading *reading,
                             hutch_error **err)
{
    HUTCH_CLEANUP(command_clear) struct command command = { 0 };
    HUTCH_TRY(command_init(&command, call, HUTCH_SHELL_FOREGROUND, err));
    command.script.exec.timeout_ms = hutch_sandbox_timeout_ms(call->sandbox);
    HUTCH_TRY(hutch__timeout_argument(call, &command.script.exec.timeout_ms, err));
    int r = run_as_process(&command, reading, err);
    if (r == HUTCH_EUNSUPPORTED && !reading->record.id) {
        hutch__error_clear(err);
        return run_without_process(&command, reading, err);
    }
    HUTCH_TRY(r);
    HUTCH_TRY(repeat_if_bash_is_gone(&command, reading, err));
    r = answer_about_command(reading, command.script.exec.timeout_ms, err);
    if (r < 0)
        discard_process(reading);
    return r;
}

static int run_command(struct hutch__tool_call *call, hutch_error **err)
{
    HUTCH_AUTO_READING reading = { 0 };
    reading.transcript.last_lines = hutch__field_number(call->arguments, "tail");
    HUTCH_TRY(hutch__wait_for_argument(call, &reading, err));
    if (hutch__json_flag(call->arguments, "background") ||
        hutch__json_flag(call->arguments, "terminal") || reading.awaited.phrases.count)
        return start_in_background(call, &reading, err);
    return run_in_foreground(call, &reading, err);
}

/* The step has the name of the model's command, and not that of the script around it. A command
 * that runs on has a step for what it has done so far, and another at its end. */
static int execute_command(struct hutch__tool_call *call, hutch_error **err)
{
    if (!hutch_review_begin_step(call->sandbox))
        return run_command(call, err);
    int r = run_command(call, err);
    const char *command = hutch__json_string(call->arguments, "command");
    hutch_review_end_step(call->sandbox, call->has_started_command ? command : NULL);
    return r;
}

static const struct hutch__tool execute_command_tool = {
    .public = { .name = "execute_command",
                .title = "Run a command",
                .description =
                    "Run a command in the sandbox with bash (sh if the image has none), and get "
                    "its output and exit code. Stdin is empty. cd and exported variables carry "
                    "over to commands that start after this one has ended, but not from the "
                    "background; functions and aliases do not. A slow command may answer with a "
                    "pid, and runs on. Long output is cut, and the rest can be fetched. For a "
                    "server set background, and for a REPL, debugger or prompt set terminal.",
                .reaches_network = true },
    .input = HUTCH_FIELDS(
        HUTCH_REQUIRED("command", TEXT, NULL),
        HUTCH_OPTIONAL("timeout", NUMBER,
                       "Seconds after which it is killed with its children; 0 is never. By default "
                       "the sandbox's, and none in the background. With terminal or wait_for, it "
                       "only limits the wait."),
        HUTCH_OPTIONAL("cwd", TEXT,
                       "Where this one command starts. A relative path starts at the sandbox's "
                       "working directory."),
        HUTCH_OPTIONAL("tail", COUNT, "Show only this many of the last lines."),
        HUTCH_OPTIONAL("background", BOOLEAN,
                       "Leave it running with stdin open, and get its first output and a pid."),
        HUTCH_OPTIONAL("terminal", BOOLEAN,
                       "Run it in the background on a terminal, and wait for its prompt or end. "
                       "Type with send_input."),
        HUTCH_OPTIONAL("wait_for", TEXT,
                       "Run it in the background, and wait up to 30 s for this plain text, such as "
                       "\"listening|Error\".")),
    .output = HUTCH_FIELDS(HUTCH_INCLUDE(hutch__output_fields)),
    .run = execute_command,
};

const struct hutch__tool *const hutch__command_tools[] = { &execute_command_tool, NULL };
