/* Running a foreground command. */
#include "base/sized.h"
#include "sandbox/command.h"
#include "sandbox/plain.h"
#include "sandbox/result.h"
#include "sandbox/stop.h"

enum {
    RETAINED_DEFAULT = 1 << 20,
    /* Others may keep stopping the sandbox. */
    ATTEMPTS_MAX = 8,
    /* How late the guest may be. An init cannot be stopped, so when it is late it is only busy. */
    INIT_GRACE_MS = 10000,
    GRACE_MS = 1000,
};

struct capture {
    const hutch_exec_options *command;
    hutch_result *result;
    size_t limit;
};

static void take_output(void *context, enum hutch__channel channel, const char *bytes,
                        size_t length)
{
    const struct capture *capture = context;
    if (channel != HUTCH_CHANNEL_STDOUT && channel != HUTCH_CHANNEL_STDERR)
        return;
    bool is_stdout = channel == HUTCH_CHANNEL_STDOUT;
    struct hutch__retained *retained = is_stdout ? &capture->result->out : &capture->result->err;
    retained->total_bytes += length;
    if (capture->limit)
        hutch__buf_append_tail(&retained->tail, bytes, length, capture->limit);
    if (capture->command->on_output)
        capture->command->on_output(capture->command->user_data,
                                    is_stdout ? HUTCH_STDOUT : HUTCH_STDERR, bytes, length);
}

static int explain(hutch_sandbox *sandbox, int r, hutch_error **err)
{
    const char *why = err ? hutch_error_message(*err) : "";
    if (r == HUTCH_ELINK_LOST)
        return hutch__fail(err, r,
                           "%s, so the command's result is unknown; check what it did before you "
                           "run it again",
                           why);
    if (r != HUTCH_EDEADLINE)
        return r;
    /* Nothing may outlive its deadline, whatever has become of the guest. */
    bool killed = hutch__sandbox_kill(sandbox, NULL) == 0;
    return hutch__fail(err, r, "%s; %s", why,
                       killed ? "the sandbox was stopped, and the next command restarts it"
                              : "the sandbox could not be stopped; run `hutch doctor`");
}

static int exchange_by(hutch_sandbox *sandbox, const struct hutch__route *route,
                       struct hutch__request *request, hutch_error **err)
{
    if (route->link)
        return hutch__exchange(route->link, request, err);
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, NULL, &call, err));
    return hutch__plain_exchange(&call, &route->plain, request, err);
}

/* `time_us` leaves out the time that a start takes. */
static int run(hutch_sandbox *sandbox, struct hutch__request *request, hutch_cancel *cancel,
               uint64_t *time_us, hutch_error **err)
{
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
        if (!hutch__route_exists(&route)) {
            HUTCH_TRY(hutch_sandbox_start(sandbox, NULL, cancel, err));
            route = hutch__sandbox_route(sandbox);
        }
        if (!hutch__route_exists(&route))
            continue;
        uint64_t began = hutch__now_us();
        int r = exchange_by(sandbox, &route, request, err);
        *time_us = hutch__now_us() - began;
        if (r == HUTCH_ELINK_LOST && route.link && !request->may_repeat)
            hutch__sandbox_mourn(sandbox, route.link);
        if (r == HUTCH_ELINK_LOST || request->may_repeat)
            hutch__sandbox_forget_route(sandbox, &route);
        if (!request->may_repeat)
            return explain(sandbox, r, err);
        hutch__error_clear(err);
    }
    return hutch__fail(err, HUTCH_EENGINE_FAILED,
                       "the sandbox keeps stopping before the command can begin; check that its "
                       "`command` keeps running");
}

int hutch_sandbox_exec(hutch_sandbox *sandbox, const hutch_exec_options *options,
                       hutch_result **out, hutch_error **err)
{
    hutch_exec_options command;
    HUTCH_TRY(hutch__sized_copy(&command, sizeof(command), options, err));
    HUTCH_AUTO(hutch_result) result = calloc(1, sizeof(*result));
    if (!result)
        return hutch__fail_memory(err);
    struct capture capture = { &command, result, RETAINED_DEFAULT };
    if (command.max_retained_bytes)
        capture.limit =
            command.max_retained_bytes == HUTCH_RETAIN_NOTHING ? 0 : command.max_retained_bytes;

    bool from_fd = command.flags & HUTCH_EXEC_STDIN_FD;
    struct hutch__input input = { command.stdin_data, command.stdin_length,
                                  from_fd ? (int)command.stdin_fd : -1 };
    bool is_init = sandbox->engine->capabilities & HUTCH_ENGINE_GUEST_IS_INIT;
    HUTCH_AUTO_REQUEST struct hutch__request request = {
        .input = from_fd || command.stdin_data ? &input : NULL,
        .grace_ms = is_init ? INIT_GRACE_MS : GRACE_MS,
        .cancel = command.cancel,
        .on_data = take_output,
        .context = &capture,
    };
    HUTCH_TRY(hutch__command_encode(sandbox, &command, &request, err));
    HUTCH_TRY(run(sandbox, &request, command.cancel, &result->time_us, err));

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
