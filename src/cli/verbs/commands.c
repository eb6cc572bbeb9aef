/* The verbs that run a command: run, exec, shell and spawn. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/console.h"
#include "cli/output.h"
#include "cli/relay.h"
#include "cli/verbs/verbs.h"
#include "server/servers.h"

static hutch_exec_options exec_options_of(const struct invocation *call, hutch_terminal *terminal)
{
    return (hutch_exec_options){ .size = sizeof(hutch_exec_options),
                                 .flags = call->merge_stderr ? HUTCH_EXEC_MERGE_STDERR : 0,
                                 .cwd = call->cwd,
                                 .user = call->user,
                                 .timeout_ms = call->timeout_ms,
                                 .max_retained_bytes = call->retained_bytes,
                                 .cancel = call->cancel,
                                 .terminal = terminal };
}

/* One word after "--" is a shell line, and several are an argv. */
static void set_command(const struct invocation *call, hutch_exec_options *options)
{
    if (!call->command[1] && !call->as_argv)
        options->command = call->command[0];
    else
        options->argv = call->command;
}

/* In an image without a shell, one word can still name a program. If `r` says that the shell is
 * missing, this turns the line into an argv, and returns true so that the caller tries again. */
static bool fall_back_to_argv(const struct invocation *call, int r, hutch_exec_options *options,
                              hutch_error **err)
{
    if (r != HUTCH_ENO_SHELL || !options->command)
        return false;
    hutch__error_clear(err);
    options->command = NULL;
    options->argv = call->command;
    return true;
}

/* Says why hutch or the kernel ended the command, if one of them did. A timeout or a lack of memory
 * is explained only if stderr is a terminal. */
static void explain_if_killed(const struct invocation *call, const hutch_result *result)
{
    bool timed_out = hutch_result_timed_out(result);
    /* hutch_result_stopped() is not used, because a guest from an older hutch does not report that
     * the sandbox stopped. Instead, this rules out hutch's other two reasons for a kill. */
    bool was_stopped =
        hutch_result_killed(result) && !timed_out && !hutch_cancel_triggered(call->cancel);
    if (timed_out && isatty(STDERR_FILENO))
        notice("the command timed out and was killed; --timeout sets the limit");
    else if (hutch_result_oom_killed(result) && isatty(STDERR_FILENO))
        notice("the sandbox ran out of memory, and the kernel killed the command");
    else if (was_stopped)
        notice(STOPPED_NOTICE);
}

static int run_in_foreground(const struct invocation *call, hutch_sandbox *sandbox,
                             hutch_error **err)
{
    HUTCH_AUTO(hutch_terminal) terminal = NULL;
    if (call->terminal) {
        /* The sandbox is started first, so that Ctrl-C can cancel the start. Once the console is
         * raw, Ctrl-C no longer signals hutch. */
        HUTCH_TRY(hutch_sandbox_start(sandbox, NULL, call->cancel, err));
        progress_end();
        HUTCH_TRY(console_new_terminal(&terminal, err));
        HUTCH_TRY(console_attach(terminal, call->interactive, err));
    }
    struct relay relay = { .cancel = call->cancel };
    hutch_exec_options options = exec_options_of(call, terminal);
    set_command(call, &options);
    if (call->interactive)
        options.flags |= HUTCH_EXEC_STDIN_FD;
    if (!call->json) {
        options.max_retained_bytes = HUTCH_RETAIN_NOTHING;
        options.on_output = relay_output;
        options.user_data = &relay;
        options.on_output_fd = STDOUT_FILENO;
    }
    HUTCH_AUTO(hutch_result) result = NULL;
    int r = hutch_sandbox_exec(sandbox, &options, &result, err);
    if (fall_back_to_argv(call, r, &options, err))
        r = hutch_sandbox_exec(sandbox, &options, &result, err);
    bool ended_abruptly = r < 0 || hutch_result_signal(result);
    console_detach(ended_abruptly && !call->json);
    HUTCH_TRY(r);
    if (call->json)
        HUTCH_TRY(print_result_as_json(sandbox, result, err));
    else
        explain_if_killed(call, result);
    return relay_outcome(&relay, hutch_result_exit_code(result), err);
}

int verb_shell(const struct invocation *call, hutch_error **err)
{
    if (call->json)
        return hutch__fail(
            err, HUTCH_EINVALID,
            "a shell's output is for a person; leave --json out, or use `hutch exec`");
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    struct invocation shell = *call;
    shell.command =
        (const char *const[]){ "sh", "-c", "command -v bash >/dev/null && exec bash; exec sh",
                               NULL };
    shell.interactive = true;
    shell.terminal = isatty(STDIN_FILENO);
    shell.timeout_ms = call->timeout_ms ? call->timeout_ms : HUTCH_NO_TIMEOUT;
    bool is_in_step = hutch_review_begin_step(sandbox);
    int code = run_in_foreground(&shell, sandbox, err);
    if (is_in_step)
        hutch_review_end_step(sandbox, "hutch shell");
    return code;
}

/* With -i, this copies stdin to the process. A character device is not read, because it is usually
 * a terminal, whose keys are meant for a later `hutch attach`. */
static int pass_piped_stdin(const struct invocation *call, hutch_sandbox *sandbox,
                            uint64_t process_id, hutch_error **err)
{
    static char chunk[64 << 10];
    struct stat status;
    if (!call->interactive || fstat(STDIN_FILENO, &status) < 0 || S_ISCHR(status.st_mode))
        return 0;
    fflush(stdout);
    for (;;) {
        ssize_t got = stdin_read(chunk, sizeof(chunk), call->cancel);
        if (got < 0 && !hutch_cancel_triggered(call->cancel))
            return hutch__fail_errno(err, "cannot read stdin");
        /* After a cancel, `got` is -1, and the write below ends the loop with HUTCH_ECANCELLED. */
        bool at_end = got == 0;
        int r = hutch_process_write(sandbox, process_id, chunk, got > 0 ? (size_t)got : 0,
                                    at_end ? HUTCH_WRITE_CLOSE : 0, call->cancel, err);
        /* As in a pipeline, a program need not read all of its input. */
        if (r == HUTCH_ECLOSED) {
            hutch__error_clear(err);
            return 0;
        }
        if (r < 0 || at_end)
            return r;
    }
}

int verb_spawn(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO(hutch_terminal) terminal = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    if (call->terminal)
        HUTCH_TRY(console_new_terminal(&terminal, err));
    uint64_t process_id;
    hutch_exec_options options = exec_options_of(call, terminal);
    set_command(call, &options);
    int r = hutch_process_spawn(sandbox, &options, &process_id, err);
    if (fall_back_to_argv(call, r, &options, err))
        r = hutch_process_spawn(sandbox, &options, &process_id, err);
    HUTCH_TRY(r);
    progress_end();
    if (call->json)
        HUTCH_TRY(print_json(json_pack("{soss}", "pid", json_sprintf("%" PRIu64, process_id),
                                       "sandboxId", hutch_sandbox_id(sandbox)),
                             err));
    else
        printf("%" PRIu64 "\n", process_id);
    return pass_piped_stdin(call, sandbox, process_id, err);
}

int verb_exec(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    return run_in_foreground(call, sandbox, err);
}

/* `run` destroys its sandbox anyway, so all that --rm does is to refuse the exceptions. */
static int check_options_allow_rm(const struct option_summary *options, hutch_error **err)
{
    if (!options->delete_on_destroy)
        return hutch__fail(err, HUTCH_EINVALID,
                           "--rm contradicts --keep (deleteOnDestroy); remove one of them");
    if (options->has_review_volumes)
        return hutch__fail(err, HUTCH_EINVALID,
                           "--rm cannot go with --review, because the sandbox is kept until its "
                           "changes are applied or discarded; remove --rm");
    return 0;
}

static int refuse_rm_of_existing(const hutch_sandbox *sandbox, hutch_error **err)
{
    return hutch__fail(err, HUTCH_EIN_USE,
                       "sandbox '%.200s' exists already, and `run` destroys only one that it "
                       "creates; remove --rm, or choose another id",
                       hutch_sandbox_id(sandbox));
}

/* This is asked before the start, so that a refusal does not restart a stopped sandbox. */
static int check_is_new(const struct invocation *call, hutch_sandbox *sandbox, hutch_error **err)
{
    HUTCH_AUTO(hutch_info) info = NULL;
    HUTCH_TRY(hutch_sandbox_info(sandbox, &info, call->cancel, err));
    return hutch_info_status(info) == HUTCH_STATUS_PENDING ? 0
                                                           : refuse_rm_of_existing(sandbox, err);
}

int verb_run(const struct invocation *call, hutch_error **err)
{
    struct option_summary options;
    HUTCH_TRY(summarize_options(call, &options, err));
    if (call->removes)
        HUTCH_TRY(check_options_allow_rm(&options, err));
    bool keeps_sandbox = !options.delete_on_destroy;
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    hutch_outcome outcome;
    HUTCH_TRY(
        sandbox_from_options(call, keeps_sandbox ? 0 : HUTCH_SANDBOX_EPHEMERAL, &sandbox, err));
    if (call->removes && options.has_id)
        HUTCH_TRY(check_is_new(call, sandbox, err));
    HUTCH_TRY(hutch_sandbox_start(sandbox, &outcome, call->cancel, err));
    if (call->removes && outcome != HUTCH_CREATED)
        return refuse_rm_of_existing(sandbox, err);
    progress_end();
    int code = run_in_foreground(call, sandbox, err);
    /* A sandbox that already existed belongs to someone else, and is left as it is. */
    if (outcome != HUTCH_CREATED)
        return code;
    /* The caller needs the command's exit code, so a failure to destroy the sandbox is only a
     * warning. */
    HUTCH_AUTO(hutch_error) destroy_error = NULL;
    int r = hutch_sandbox_destroy(sandbox, keeps_sandbox ? 0 : HUTCH_DESTROY_IF_EPHEMERAL, NULL,
                                  &destroy_error);
    if (r == HUTCH_EUNAPPLIED)
        notice(KEPT_FOR_REVIEW, hutch_sandbox_id(sandbox), hutch_sandbox_container_name(sandbox));
    else if (r < 0)
        notice("warning: %s", hutch_error_message(destroy_error));
    else if (keeps_sandbox && code >= 0 && !options.has_id)
        notice("kept sandbox %s", hutch_sandbox_id(sandbox));
    return code;
}
