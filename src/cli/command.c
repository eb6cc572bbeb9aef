/* run and exec. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/terminal.h"

enum {
    HEAVY_BYTES = 64 << 10,
    WIDE_PIPE_BYTES = 1 << 20,
};

struct relay {
    hutch_cancel *cancel;
    bool widened[STDERR_FILENO + 1];
    int failure; /* an errno value */
};

/* For heavy writers only, since large pipes count against a quota per user. */
static void widen_pipe(struct relay *relay, int fd, size_t length)
{
#ifdef F_SETPIPE_SZ
    if (length > HEAVY_BYTES && !relay->widened[fd])
        fcntl(fd, F_SETPIPE_SZ, WIDE_PIPE_BYTES);
#endif
    relay->widened[fd] |= length > HEAVY_BYTES;
}

/* Gives up after a cancel, so that a stalled reader cannot keep hutch from ending. */
static void pass_on(void *user_data, hutch_stream stream, const void *bytes, size_t length)
{
    struct relay *relay = user_data;
    int fd = stream == HUTCH_STDERR ? STDERR_FILENO : STDOUT_FILENO;
    widen_pipe(relay, fd, length);
    for (const char *next = bytes; length && !relay->failure;) {
        ssize_t written = write(fd, next, length);
        if (written >= 0) {
            next += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        } else if (errno != EINTR) {
            relay->failure = errno;
            hutch_cancel_trigger(relay->cancel);
        }
        if (length && !relay->failure && hutch_cancel_triggered(relay->cancel))
            relay->failure = EINTR;
    }
}

static int print_result(const hutch_sandbox *sandbox, const hutch_result *result, hutch_error **err)
{
    char *text;
    HUTCH_TRY(hutch_result_to_json(result, &text, err));
    json_t *fields = json_from_library(text);
    json_object_set_new(fields, "sandboxId", json_string(hutch_sandbox_id(sandbox)));
    return print_json(fields, err);
}

static int execute(const struct invocation *call, hutch_sandbox *sandbox, hutch_error **err)
{
    struct relay relay = { call->cancel };
    hutch_exec_options options = HUTCH_EXEC_OPTIONS_INIT;
    options.flags = (call->interactive ? HUTCH_EXEC_STDIN_FD : 0) |
                    (call->merge_stderr ? HUTCH_EXEC_MERGE_STDERR : 0);
    options.cwd = call->cwd;
    options.user = call->user;
    options.cancel = call->cancel;
    if (!call->json) {
        options.max_retained_bytes = HUTCH_RETAIN_NOTHING;
        options.on_output = pass_on;
        options.user_data = &relay;
    }
    HUTCH_AUTO(hutch_result) result = NULL;
    int r = HUTCH_ENO_SHELL;
    if (!call->command[1] && !call->as_argv) {
        options.command = call->command[0];
        r = hutch_sandbox_exec(sandbox, &options, &result, err);
    }
    if (r == HUTCH_ENO_SHELL) {
        hutch__error_clear(err);
        options.command = NULL;
        options.argv = call->command;
        r = hutch_sandbox_exec(sandbox, &options, &result, err);
    }
    HUTCH_TRY(r);

    if (relay.failure == EPIPE)
        return 128 + SIGPIPE;
    if (relay.failure && relay.failure != EINTR)
        return hutch__fail(err, HUTCH_ESYSTEM,
                           "the command was ended, because its output cannot be written (%s)",
                           strerror(relay.failure));
    if (call->json)
        HUTCH_TRY(print_result(sandbox, result, err));
    else if (hutch_result_timed_out(result) && isatty(STDERR_FILENO))
        notice("the command timed out and was killed; --timeout sets the limit");
    return hutch_result_exit_code(result);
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
    if (hutch_sandbox_destroy(sandbox, 0, NULL, &problem) < 0)
        notice("warning: %s", hutch_error_message(problem));
    else if (keeps && code >= 0 && !json_object_get(options, "id"))
        notice("kept sandbox %s", hutch_sandbox_id(sandbox));
    return code;
}
