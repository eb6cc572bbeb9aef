/* run, exec, shell and spawn. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "cli/console.h"
#include "cli/relay.h"
#include "cli/terminal.h"
#include "server/servers.h"

int print_result(const hutch_sandbox *sandbox, const hutch_result *result, hutch_error **err)
{
    char *text;
    HUTCH_TRY(hutch_result_to_json(result, &text, err));
    json_t *fields = json_from_library(text);
    json_object_set_new(fields, "sandboxId", json_string(hutch_sandbox_id(sandbox)));
    return print_json(fields, err);
}

static hutch_exec_options options_of(const struct invocation *call, hutch_terminal *terminal)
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

/* Spawns it if `id` is given. One word is a shell line, unless the image has no shell. */
static int launch(const struct invocation *call, hutch_sandbox *sandbox, hutch_exec_options options,
                  hutch_result **result, uint64_t *id, hutch_error **err)
{
    for (bool as_line = !call->command[1] && !call->as_argv;; as_line = false) {
        options.command = as_line ? call->command[0] : NULL;
        options.argv = as_line ? NULL : call->command;
        int r = id ? hutch_process_spawn(sandbox, &options, id, err)
                   : hutch_sandbox_exec(sandbox, &options, result, err);
        if (r != HUTCH_ENO_SHELL || !as_line)
            return r;
        hutch__error_clear(err);
    }
}

static int execute(const struct invocation *call, hutch_sandbox *sandbox, hutch_error **err)
{
    HUTCH_AUTO(hutch_terminal) terminal = NULL;
    if (call->terminal) {
        /* First, while Ctrl-C still reaches hutch. */
        HUTCH_TRY(hutch_sandbox_start(sandbox, NULL, call->cancel, err));
        progress_end();
        HUTCH_TRY(console_new_terminal(&terminal, err));
        HUTCH_TRY(console_lend(terminal, call->interactive, err));
    }
    struct relay relay = { call->cancel };
    hutch_exec_options options = options_of(call, terminal);
    options.flags |= call->interactive ? HUTCH_EXEC_STDIN_FD : 0;
    if (!call->json) {
        options.max_retained_bytes = HUTCH_RETAIN_NOTHING;
        options.on_output = relay_output;
        options.user_data = &relay;
    }
    HUTCH_AUTO(hutch_result) result = NULL;
    int r = launch(call, sandbox, options, &result, NULL, err);
    console_take_back(!call->json && (r < 0 || hutch_result_signal(result)));
    HUTCH_TRY(r);
    if (call->json)
        HUTCH_TRY(print_result(sandbox, result, err));
    else if (hutch_result_timed_out(result) && isatty(STDERR_FILENO))
        notice("the command timed out and was killed; --timeout sets the limit");
    else if (hutch_result_oom_killed(result) && isatty(STDERR_FILENO))
        notice("the sandbox ran out of memory, and the kernel killed the command");
    /* A guest from an earlier release does not say that a stop was why it killed the command. */
    else if (hutch_result_killed(result) && !hutch_result_timed_out(result) &&
             !hutch_cancel_triggered(call->cancel))
        notice(STOPPED_NOTICE);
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
    return execute(&shell, sandbox, err);
}

/* A terminal's keys are for a later `hutch attach`. */
static int feed(const struct invocation *call, hutch_sandbox *sandbox, uint64_t id,
                hutch_error **err)
{
    static char chunk[64 << 10];
    struct stat status;
    if (!call->interactive || fstat(STDIN_FILENO, &status) < 0 || S_ISCHR(status.st_mode))
        return 0;
    fflush(stdout);
    for (ssize_t got = 1; got;) {
        got = stdin_read(chunk, sizeof(chunk), call->cancel);
        if (got < 0 && !hutch_cancel_triggered(call->cancel))
            return hutch__fail_errno(err, "cannot read stdin");
        int r = hutch_process_write(sandbox, id, chunk, got > 0 ? (size_t)got : 0,
                                    got ? 0 : HUTCH_WRITE_CLOSE, call->cancel, err);
        /* As in a pipeline, a program need not read all. */
        if (r == HUTCH_ECLOSED) {
            hutch__error_clear(err);
            return 0;
        }
        HUTCH_TRY(r);
    }
    return 0;
}

int verb_spawn(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO(hutch_terminal) terminal = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    if (call->terminal)
        HUTCH_TRY(console_new_terminal(&terminal, err));
    uint64_t id;
    HUTCH_TRY(launch(call, sandbox, options_of(call, terminal), NULL, &id, err));
    progress_end();
    if (call->json)
        HUTCH_TRY(print_json(json_pack("{soss}", "pid", json_sprintf("%" PRIu64, id), "sandboxId",
                                       hutch_sandbox_id(sandbox)),
                             err));
    else
        printf("%" PRIu64 "\n", id);
    return feed(call, sandbox, id, err);
}

int verb_exec(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    return execute(call, sandbox, err);
}

int verb_run(const struct invocation *call, hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(options_given(call, &options, err));
    bool keeps = !hutch__json_flag(options, "deleteOnDestroy");
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    hutch_outcome outcome;
    HUTCH_TRY(sandbox_from_options(call, keeps ? 0 : HUTCH_SANDBOX_EPHEMERAL, &sandbox, err));
    HUTCH_TRY(hutch_sandbox_start(sandbox, &outcome, call->cancel, err));
    progress_end();
    int code = execute(call, sandbox, err);
    if (outcome != HUTCH_CREATED)
        return code;
    /* The command has run, so its code is what the caller needs, whatever the clean-up says. */
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = hutch_sandbox_destroy(sandbox, keeps ? 0 : HUTCH_DESTROY_IF_EPHEMERAL, NULL, &problem);
    if (r == HUTCH_EUNAPPLIED)
        notice(KEPT_FOR_REVIEW, hutch_sandbox_id(sandbox), hutch_sandbox_container_name(sandbox));
    else if (r < 0)
        notice("warning: %s", hutch_error_message(problem));
    else if (keeps && code >= 0 && !json_object_get(options, "id"))
        notice("kept sandbox %s", hutch_sandbox_id(sandbox));
    return code;
}
