/* Running a foreground command. */
#include "base/sized.h"
#include "ops/command.h"
#include "ops/dispatch.h"
#include "ops/result.h"
#include "sandbox/stop.h"

enum {
    /* How late the guest may be. An init cannot be stopped, so when it is late it is only busy. */
    INIT_GRACE_MS = 10000,
    GRACE_MS = 1000,
};

struct capture {
    const hutch_exec_options *command;
    hutch_result *result;
    size_t limit;
};

static int take_output(void *context, enum hutch__channel channel, const char *bytes, size_t length,
                       hutch_error **err)
{
    (void)err;
    const struct capture *capture = context;
    if (channel != HUTCH_CHANNEL_STDOUT && channel != HUTCH_CHANNEL_STDERR)
        return 0;
    hutch_stream stream = channel == HUTCH_CHANNEL_STDOUT ? HUTCH_STDOUT : HUTCH_STDERR;
    hutch__result_retain(capture->result, stream, bytes, length, capture->limit);
    if (capture->command->on_output)
        capture->command->on_output(capture->command->user_data, stream, bytes, length);
    return 0;
}

/* Nothing may outlive its deadline, whatever has become of the guest. */
static int end_sandbox(hutch_sandbox *sandbox, const struct hutch__boot *boot, hutch_error **err)
{
    bool killed = hutch__sandbox_kill(sandbox, boot, NULL) == 0;
    return hutch__fail(err, HUTCH_EDEADLINE, "%s; %s", err ? hutch_error_message(*err) : "",
                       killed ? "the sandbox was stopped, and the next command restarts it"
                              : "the sandbox could not be stopped; run `hutch doctor`");
}

int hutch_sandbox_exec(hutch_sandbox *sandbox, const hutch_exec_options *options,
                       hutch_result **out, hutch_error **err)
{
    hutch_exec_options command;
    HUTCH_TRY(hutch__sized_copy(&command, sizeof(command), options, err));
    HUTCH_AUTO(hutch_result) result = calloc(1, sizeof(*result));
    if (!result)
        return hutch__fail_memory(err);
    struct capture capture = { &command, result, hutch__command_retention(&command) };
    if (command.flags & HUTCH_EXEC_LOSSLESS)
        return hutch__fail(err, HUTCH_EINVALID,
                           "HUTCH_EXEC_LOSSLESS is for a spawn; leave it out, since on_output gets "
                           "every byte anyway");

    bool from_fd = command.flags & HUTCH_EXEC_STDIN_FD;
    struct hutch__input input = { command.stdin_data, command.stdin_length,
                                  from_fd ? (int)command.stdin_fd : -1 };
    bool is_init = sandbox->engine->capabilities & HUTCH_ENGINE_GUEST_IS_INIT;
    HUTCH_AUTO_REQUEST struct hutch__request request = {
        .kind = HUTCH_REQUEST_EXEC,
        .input = from_fd || command.stdin_data ? &input : NULL,
        .grace_ms = is_init ? INIT_GRACE_MS : GRACE_MS,
        .cancel = command.cancel,
        .terminal = command.terminal,
        .on_data = take_output,
        .context = &capture,
    };
    HUTCH_TRY(hutch__command_encode(sandbox, &command, &request, err));
    struct hutch__dispatch how = {
        .needs_guest = command.terminal ? "a terminal" : NULL,
        .if_lost = "the command's result is unknown; check what it did before you run it again"
    };
    int r = hutch__dispatch(sandbox, &request, &how, err);
    if (r < 0)
        return how.was_sent && r == HUTCH_EDEADLINE ? end_sandbox(sandbox, &how.boot, err) : r;
    result->time_us = how.time_us;

    struct hutch__reader answer = hutch__request_answer(&request);
    if (!hutch__exit_read(&answer, &result->exit))
        return hutch__fail(err, HUTCH_ELINK_LOST,
                           "the guest gave no exit status; stop the sandbox and start it again");
    if (result->out.tail.failed || result->err.tail.failed)
        return hutch__fail_memory(err);
    if (out)
        *out = HUTCH_TAKE(result);
    return 0;
}
