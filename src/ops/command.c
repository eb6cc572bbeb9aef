#include "ops/command.h"

#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "base/process/words.h"
#include "base/sized.h"
#include "base/text.h"
#include "config/secrets.h"
#include "config/values.h"
#include "link/terminal.h"
#include "ops/dispatch.h"
#include "ops/result.h"
#include "ops/step.h"
#include "sandbox/stop.h"

enum {
    /* This bounds the work and the memory that one command's variables cost the guest. */
    ENV_ENTRIES_MAX = 4096,
    DEFAULT_RETAINED_BYTES = 1 << 20,
    /* If the guest takes longer than this to report a timeout or a cancel, the library kills the
     * sandbox. */
    GRACE_MS = 1000,
    /* A guest that is PID 1 gets longer. No command can suspend it with SIGSTOP, so if it is late,
     * it is only busy. */
    INIT_GRACE_MS = 10000,
};

static int check_line_or_argv(const hutch_exec_options *command, hutch_error **err)
{
    bool has_line = command->command != NULL;
    bool has_argv = command->argv != NULL;
    if (has_line == has_argv)
        return hutch__fail_because(err, HUTCH_EINVALID,
                                   has_line ? HUTCH_REASON_BAD_PARAMETER_VALUE
                                            : HUTCH_REASON_MISSING_PARAMETER,
                                   "give either `command`, which is a shell line, or `argv`");
    if (has_line) {
        if (strlen(command->command) > HUTCH_COMMAND_MAX)
            return hutch__fail(err, HUTCH_ELIMIT,
                               "the shell line is over 16 MiB; pass its data on stdin instead");
        return 0;
    }
    if (!command->argv[0] || !*command->argv[0])
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE,
                                   "the argv names no program; give its first word");
    for (size_t i = 0; command->argv[i]; i++) {
        if (strlen(command->argv[i]) >= HUTCH_WORD_MAX)
            return hutch__fail(err, HUTCH_ELIMIT,
                               "argument %zu is 128 KiB or more, which Linux refuses; pass it on "
                               "stdin, or in a shell line",
                               i);
    }
    return 0;
}

static int check_env(const char *const *env, hutch_error **err)
{
    for (size_t i = 0; env && env[i]; i++) {
        size_t name_length = strcspn(env[i], "=");
        if (i >= ENV_ENTRIES_MAX)
            return hutch__fail(err, HUTCH_ELIMIT, "a command takes at most %d variables",
                               ENV_ENTRIES_MAX);
        if (!env[i][name_length])
            return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE,
                                       "entry %zu of env has no '='; write NAME=value", i);
        HUTCH_TRY(hutch__env_check(env[i], name_length, strlen(env[i] + name_length + 1), err));
    }
    return 0;
}

int hutch__stdin_fd_check(const char *flag_name, bool flag_is_set, int64_t fd, hutch_error **err)
{
    if (!flag_is_set && fd)
        return hutch__fail(err, HUTCH_EINVALID, "stdin_fd needs the flag %s", flag_name);
    if (flag_is_set && (fd < 0 || fd > INT_MAX || fcntl((int)fd, F_GETFD) < 0))
        return hutch__fail(err, HUTCH_EINVALID, "stdin_fd is not an open descriptor");
    return 0;
}

int hutch__user_check(const char *user, hutch_error **err)
{
    if (user && !hutch__is_user(user))
        return hutch__fail_because(
            err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE,
            "the user \"%.100s\" must be a name or id, with an optional :GROUP", user);
    return 0;
}

static int check_stdin(const hutch_exec_options *command, hutch_error **err)
{
    bool reads_fd = command->flags & HUTCH_EXEC_STDIN_FD;
    if (command->stdin_length && !command->stdin_data)
        return hutch__fail(err, HUTCH_EINVALID, "stdin_length is set, but stdin_data is NULL");
    if (reads_fd && command->stdin_data)
        return hutch__fail(err, HUTCH_EINVALID, "give either stdin_data or stdin_fd");
    return hutch__stdin_fd_check("HUTCH_EXEC_STDIN_FD", reads_fd, command->stdin_fd, err);
}

static int check_on_output_fd(const hutch_exec_options *command, hutch_error **err)
{
    int64_t fd = command->on_output_fd;
    if (!fd)
        return 0;
    if (!command->on_output || command->max_retained_bytes != HUTCH_RETAIN_NOTHING)
        return hutch__fail(err, HUTCH_EINVALID,
                           "on_output_fd needs on_output, and HUTCH_RETAIN_NOTHING");
    if (fd < 0 || fd > INT_MAX || fcntl((int)fd, F_GETFD) < 0)
        return hutch__fail(err, HUTCH_EINVALID, "on_output_fd is not an open descriptor");
    return 0;
}

static int check_command(const hutch_exec_options *command, hutch_error **err)
{
    HUTCH_TRY(hutch__flags_check(
        command->flags, HUTCH_EXEC_MERGE_STDERR | HUTCH_EXEC_STDIN_FD | HUTCH_EXEC_LOSSLESS, err));
    HUTCH_TRY(check_line_or_argv(command, err));
    HUTCH_TRY(check_env(command->env, err));
    HUTCH_TRY(check_stdin(command, err));
    HUTCH_TRY(check_on_output_fd(command, err));
    HUTCH_TRY(hutch__user_check(command->user, err));
    if (command->timeout_ms > HUTCH_DURATION_MAX_MS && command->timeout_ms != HUTCH_NO_TIMEOUT)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_PARAMETER_VALUE,
                                   "timeout_ms is over a year; HUTCH_NO_TIMEOUT means no limit");
    if (command->max_retained_bytes > HUTCH_RETAIN_MAX &&
        command->max_retained_bytes != HUTCH_RETAIN_NOTHING)
        return hutch__fail(
            err, HUTCH_ELIMIT,
            "a result retains at most 256 MiB per stream; stream the output to get more");
    return 0;
}

/* The command's own variables come after the sandbox's `execEnv`, because a later entry wins. */
static void collect_env(const struct hutch__spec *spec, const hutch_exec_options *command,
                        struct hutch__words *entries)
{
    for (size_t i = 0; i < spec->exec_env.count; i++) {
        const struct hutch__pair *variable = &spec->exec_env.items[i];
        hutch__words_add(entries, "%s=%s", variable->name, variable->value);
    }
    for (size_t i = 0; command->env && command->env[i]; i++)
        hutch__words_add(entries, "%s", command->env[i]);
}

size_t hutch__command_retained_bytes(const hutch_exec_options *command)
{
    if (command->max_retained_bytes == HUTCH_RETAIN_NOTHING)
        return 0;
    return command->max_retained_bytes ? command->max_retained_bytes : DEFAULT_RETAINED_BYTES;
}

/* Returns 0 for no timeout. Terminals and background processes are meant to run for long, so the
 * sandbox's default does not apply to them. */
static uint64_t choose_timeout_ms(const struct hutch__spec *spec, const hutch_exec_options *command,
                                  enum hutch__request_kind kind)
{
    if (command->timeout_ms == HUTCH_NO_TIMEOUT)
        return 0;
    if (command->timeout_ms)
        return command->timeout_ms;
    if (kind == HUTCH_REQUEST_SPAWN || command->terminal)
        return 0;
    return spec->timeout_ms;
}

int hutch__command_write_body(const hutch_sandbox *sandbox, struct hutch__request *request,
                              const char *cwd, const char *user, const char *const *argv,
                              const char *const *env, hutch_error **err)
{
    struct hutch__user_text inside;
    if (user && strcmp(user, "host") == 0) {
        struct hutch__call call;
        HUTCH_TRY(hutch__sandbox_call(sandbox, request->cancel, &call, err));
        HUTCH_TRY(hutch__engine_user(&call, user, &inside, err));
        user = inside.text;
    }
    hutch__exec_body_write(&request->body, cwd, user, argv, env);
    return 0;
}

int hutch__command_encode(const hutch_sandbox *sandbox, const hutch_exec_options *command,
                          struct hutch__request *request, hutch_error **err)
{
    HUTCH_TRY(check_command(command, err));
    const struct hutch__spec *spec = sandbox->spec;
    HUTCH_AUTO_WORDS(env_entries);
    collect_env(spec, command, &env_entries);
    HUTCH_AUTO_FREE const char **env = hutch__words_array(&env_entries);
    if (!env)
        return hutch__fail_memory(err);
    for (size_t i = 0; env[i]; i++)
        HUTCH_TRY(hutch__secret_check_variable(spec, env[i], err));

    struct hutch__exec_parameters parameters = {
        .timeout_ms = choose_timeout_ms(spec, command, request->kind),
    };
    if (command->terminal) {
        parameters.flags |= HUTCH_EXEC_WIRE_TERMINAL;
        parameters.size = hutch__terminal_take_size(command->terminal);
    }
    if (command->command)
        parameters.flags |= HUTCH_EXEC_WIRE_SHELL;
    if (command->flags & HUTCH_EXEC_MERGE_STDERR)
        parameters.flags |= HUTCH_EXEC_WIRE_MERGE;
    if (request->input)
        parameters.flags |= HUTCH_EXEC_WIRE_STDIN;
    if (command->cwd && hutch__path_after_home(command->cwd))
        parameters.flags |= HUTCH_EXEC_WIRE_HOME;
    hutch__exec_parameters_write(&request->parameters, &parameters);
    /* The guest answers a spawn at once, so the process's timeout does not bound that request. */
    request->limit_ms = request->kind == HUTCH_REQUEST_EXEC ? parameters.timeout_ms : 0;

    const char *const line[] = { command->command, NULL };
    HUTCH_TRY(hutch__command_write_body(sandbox, request, command->cwd, command->user,
                                        command->command ? line : command->argv, env, err));
    if (request->body.length > HUTCH_BODY_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the command and its environment are over 20 MiB; pass data on stdin");
    return 0;
}

struct capture {
    const hutch_exec_options *command;
    hutch_result *result;
    size_t retained_bytes;
};

static int capture_output(void *context, enum hutch__channel channel, const char *bytes,
                          size_t length, hutch_error **err)
{
    (void)err;
    const struct capture *capture = context;
    if (channel != HUTCH_CHANNEL_STDOUT && channel != HUTCH_CHANNEL_STDERR)
        return 0;
    hutch_stream stream = channel == HUTCH_CHANNEL_STDOUT ? HUTCH_STDOUT : HUTCH_STDERR;
    hutch__result_retain(capture->result, stream, bytes, length, capture->retained_bytes);
    if (capture->command->on_output)
        capture->command->on_output(capture->command->user_data, stream, bytes, length);
    return 0;
}

/* A command must not outlive its deadline. If the guest has not ended it, only killing the whole
 * sandbox can. */
static int kill_overdue_sandbox(hutch_sandbox *sandbox, const struct hutch__boot *boot,
                                hutch_error **err)
{
    const char *outcome = "the sandbox was stopped, and the next command restarts it";
    if (hutch__sandbox_kill(sandbox, boot, NULL) < 0)
        outcome = "the sandbox could not be stopped; run `hutch doctor`";
    if (!err)
        return HUTCH_EDEADLINE;
    hutch_reason reason = hutch_error_reason(*err);
    return hutch__fail_because(err, HUTCH_EDEADLINE, reason, "%s; %s", hutch_error_message(*err),
                               outcome);
}

/* The guest's refusal of a request, as for a missing directory, is an answer too. Only these two
 * errors leave open whether the command has run. */
static bool may_have_changed_files(int code, const struct hutch__dispatch *dispatch,
                                   const hutch_result *result)
{
    if (code == 0)
        return !hutch_result_not_started(result);
    return dispatch->may_have_run && (code == HUTCH_EDEADLINE || code == HUTCH_ELINK_LOST);
}

static int run_request(hutch_sandbox *sandbox, struct hutch__request *request,
                       struct hutch__dispatch *dispatch, hutch_result *result, hutch_error **err)
{
    int r = hutch__dispatch(sandbox, request, dispatch, err);
    if (r == HUTCH_EDEADLINE && dispatch->may_have_run)
        return kill_overdue_sandbox(sandbox, &dispatch->boot, err);
    HUTCH_TRY(r);
    result->time_us = dispatch->time_us;
    result->out.total_bytes += request->spliced_bytes;

    struct hutch__reader answer = hutch__request_answer(request);
    if (!hutch__exit_read(&answer, &result->exit))
        return hutch__fail(err, HUTCH_ELINK_LOST,
                           "the guest gave no exit status; stop the sandbox and start it again");
    return 0;
}

int hutch_sandbox_exec(hutch_sandbox *sandbox, const hutch_exec_options *options,
                       hutch_result **out, hutch_error **err)
{
    hutch_exec_options command;
    HUTCH_TRY(hutch__sized_copy(&command, sizeof(command), options, err));
    if (command.flags & HUTCH_EXEC_LOSSLESS)
        return hutch__fail(err, HUTCH_EINVALID,
                           "HUTCH_EXEC_LOSSLESS is for a spawn; leave it out, since on_output gets "
                           "every byte anyway");
    if (command.label)
        return hutch__fail(err, HUTCH_EINVALID, "a label is for a spawn; leave it out");
    HUTCH_AUTO(hutch_result) result = calloc(1, sizeof(*result));
    if (!result)
        return hutch__fail_memory(err);
    struct capture capture = { .command = &command,
                               .result = result,
                               .retained_bytes = hutch__command_retained_bytes(&command) };

    bool reads_fd = command.flags & HUTCH_EXEC_STDIN_FD;
    struct hutch__input input = { .bytes = command.stdin_data,
                                  .length = command.stdin_length,
                                  .fd = reads_fd ? (int)command.stdin_fd : -1 };
    bool guest_is_init = sandbox->engine->capabilities & HUTCH_ENGINE_GUEST_IS_INIT;
    HUTCH_AUTO_REQUEST struct hutch__request request = {
        .kind = HUTCH_REQUEST_EXEC,
        .input = reads_fd || command.stdin_data ? &input : NULL,
        .grace_ms = guest_is_init ? INIT_GRACE_MS : GRACE_MS,
        .cancel = command.cancel,
        .terminal = command.terminal,
        .on_data = capture_output,
        .context = &capture,
        .stdout_fd = (int)command.on_output_fd,
    };
    HUTCH_TRY(hutch__command_encode(sandbox, &command, &request, err));
    struct hutch__dispatch dispatch = {
        .guest_feature = command.terminal ? "a terminal" : NULL,
        .advice_if_lost =
            "the command's result is unknown; check what it did before you run it again",
    };
    int r = run_request(sandbox, &request, &dispatch, result, err);
    if (may_have_changed_files(r, &dispatch, result))
        hutch__step_record_command(sandbox, command.command, command.argv);
    HUTCH_TRY(r);
    if (result->out.tail.failed || result->err.tail.failed)
        return hutch__fail_memory(err);
    if (out)
        *out = HUTCH_TAKE(result);
    return 0;
}
