/* Commands, in the foreground and in the background. */
#include <inttypes.h>
#include <string.h>

#include "base/base64.h"
#include "server/describe.h"
#include "server/serve/method.h"

HUTCH_DEFINE_AUTO(hutch_result)
HUTCH_DEFINE_AUTO(hutch_process)

enum {
    DEFAULT_RETAINED_BYTES = 1 << 20,
    ORDINARY_RESULT_BYTES = 2 * DEFAULT_RETAINED_BYTES,
};

/* docs/serve.md states these limits. Large results have their own, so that one of them does not
 * hold up every ordinary command. */
static struct budget ordinary_results = { .limit_bytes = 256 << 20 };
static struct budget large_results = { .limit_bytes = 2 * HUTCH_RETAIN_MAX };

struct command {
    hutch_exec_options options;
    json_t *variables; /* owns the strings of env */
    struct hutch__buf input;
};

static void command_clear(struct command *command)
{
    free((void *)command->options.argv);
    free((void *)command->options.env);
    hutch_terminal_free(command->options.terminal);
    json_decref(command->variables);
    hutch__buf_clear(&command->input);
}

static int words_of(const json_t *array, const char *name, const char *const **out,
                    hutch_error **err)
{
    const char **words = calloc(json_array_size(array) + 1, sizeof(*words));
    *out = words;
    if (!words)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < json_array_size(array); i++) {
        words[i] = json_string_value(json_array_get(array, i));
        if (!words[i] || strlen(words[i]) != json_string_length(json_array_get(array, i)))
            return hutch__fail(err, HUTCH_EINVALID, "'%s' must hold strings with no NUL in them",
                               name);
    }
    return 0;
}

static int read_env(const json_t *env, struct command *command, hutch_error **err)
{
    command->variables = json_array();
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)env, name, value) {
        if (!json_is_string(value) || strchr(name, '='))
            return hutch__fail(err, HUTCH_EINVALID, "'env' must map names with no '=' to strings");
        if (json_array_append_new(command->variables,
                                  json_pack("s++%", name, "=", json_string_value(value),
                                            json_string_length(value))) < 0)
            return hutch__fail_memory(err);
    }
    return words_of(command->variables, "env", &command->options.env, err);
}

/* On the wire 0 means none, and absence the default. */
static uint64_t amount(const json_t *params, const char *name, uint64_t for_zero)
{
    uint64_t value = hutch__field_number(params, name);
    return value || !json_object_get(params, name) ? value : for_zero;
}

static unsigned dimension(const json_t *params, const char *name)
{
    uint64_t value = hutch__field_number(params, name);
    return (unsigned)HUTCH_MIN(value, UINT32_MAX);
}

static int read_command(const struct request *request, struct command *command, hutch_error **err)
{
    const json_t *params = request->params;
    hutch_exec_options *options = &command->options;
    *options = (hutch_exec_options){ sizeof(*options),
                                     request_flag(request, "mergeStderr", HUTCH_EXEC_MERGE_STDERR) |
                                         request_flag(request, "lossless", HUTCH_EXEC_LOSSLESS) |
                                         request_flag(request, "streamInput", HUTCH_EXEC_STDIN_FD),
                                     hutch__json_string(params, "command"),
                                     .cwd = hutch__json_string(params, "cwd"),
                                     .user = hutch__json_string(params, "user"),
                                     .timeout_ms = amount(params, "timeoutMs", HUTCH_NO_TIMEOUT),
                                     .max_retained_bytes =
                                         amount(params, "maxRetainedBytes", HUTCH_RETAIN_NOTHING),
                                     .cancel = request->cancel };
    options->stdin_fd = options->flags & HUTCH_EXEC_STDIN_FD ? request->call->input[0] : 0;
    if (json_object_get(params, "argv"))
        HUTCH_TRY(words_of(json_object_get(params, "argv"), "argv", &options->argv, err));
    if (json_object_get(params, "rows") || json_object_get(params, "columns"))
        HUTCH_TRY(hutch_terminal_new(&options->terminal, dimension(params, "rows"),
                                     dimension(params, "columns"), err));
    if (json_object_get(params, "stdin")) {
        HUTCH_TRY(hutch__base64_decode(params, "stdin", &command->input, err));
        options->stdin_data = hutch__buf_text(&command->input);
        options->stdin_length = command->input.length;
    }
    return read_env(json_object_get(params, "env"), command, err);
}

static const char *stream_name(hutch_stream stream)
{
    return stream == HUTCH_STDERR ? "stderr" : "stdout";
}

static void send_output(void *request, hutch_stream stream, const void *bytes, size_t length)
{
    request_send(request, stream_name(stream), bytes, length);
}

static void send_gap(void *request, hutch_stream stream, uint64_t length)
{
    request_notify(request, "missed",
                   json_pack("{sssI}", "stream", stream_name(stream), "bytes", (json_int_t)length));
}

static int answer_result(struct request *request, const hutch_result *result, hutch_error **err)
{
    for (hutch_stream stream = HUTCH_STDOUT; stream <= HUTCH_STDERR; stream++) {
        size_t length;
        const char *bytes = hutch_result_output(result, stream, &length);
        const char *name = stream_name(stream);
        uint64_t dropped = hutch_result_dropped_bytes(result, stream);
        HUTCH_TRY(request_answer(request,
                                 json_pack("{so s+b s+I}", name,
                                           hutch__base64_encode(bytes, length), name, "Truncated",
                                           dropped > 0, name, "DroppedBytes", (json_int_t)dropped),
                                 err));
    }
    return request_answer(
        request,
        json_pack("{sb si sf sb sb ss? sb sb}", "success", hutch_result_success(result), "exitCode",
                  hutch_result_exit_code(result), "executionTimeMs", hutch_result_time_ms(result),
                  "timedOut", hutch_result_timed_out(result), "killed", hutch_result_killed(result),
                  "signal", hutch_result_signal(result), "oomKilled",
                  hutch_result_oom_killed(result), "stopped", hutch_result_stopped(result)),
        err);
}

/* Before there is any output, because a command that has begun cannot be asked to retain less. */
static int reserve_result(struct request *request, uint64_t bytes, hutch_error **err)
{
    if (!bytes)
        return 0;
    struct budget *budget = bytes <= ORDINARY_RESULT_BYTES ? &ordinary_results : &large_results;
    return rpc_reserve_result(request->call, budget, HUTCH_MIN(bytes, budget->limit_bytes), err);
}

static uint64_t most_retained_bytes(const hutch_exec_options *options)
{
    uint64_t per_stream = options->max_retained_bytes;
    /* The library refuses more than its maximum. */
    if (per_stream == HUTCH_RETAIN_NOTHING || per_stream > HUTCH_RETAIN_MAX)
        return 0;
    if (!per_stream)
        per_stream = DEFAULT_RETAINED_BYTES;
    return options->flags & HUTCH_EXEC_MERGE_STDERR ? per_stream : 2 * per_stream;
}

static int exec(struct request *request, hutch_error **err)
{
    HUTCH_CLEANUP(command_clear) struct command command = { 0 };
    HUTCH_AUTO(hutch_result) result = NULL;
    HUTCH_TRY(read_command(request, &command, err));
    if (hutch__json_flag(request->params, "streamOutput") ||
        hutch__field_number(request->params, "window"))
        command.options.on_output = send_output;
    command.options.user_data = request;
    HUTCH_TRY(reserve_result(request, most_retained_bytes(&command.options), err));
    HUTCH_TRY(hutch_sandbox_exec(request->sandbox, &command.options, &result, err));
    return answer_result(request, result, err);
}

static int spawn(struct request *request, hutch_error **err)
{
    HUTCH_CLEANUP(command_clear) struct command command = { 0 };
    uint64_t id;
    HUTCH_TRY(read_command(request, &command, err));
    HUTCH_TRY(hutch_process_spawn(request->sandbox, &command.options, &id, err));
    return request_answer(request, json_pack("{so}", "pid", json_sprintf("%" PRIu64, id)), err);
}

static uint64_t pid_of(const struct request *request)
{
    return hutch__field_number(request->params, "pid");
}

static void add_process(void *list, const hutch_process *process)
{
    json_array_append_new(list, process_json(process));
}

static int list(struct request *request, hutch_error **err)
{
    json_auto_t *found = json_array();
    HUTCH_TRY(hutch_process_list(request->sandbox, add_process, found, request->cancel, err));
    return request_answer(request, json_pack("{sO}", "processes", found), err);
}

static int get(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(hutch_process_get(request->sandbox, pid_of(request),
                                request_flag(request, "release", HUTCH_GET_RELEASE), &process,
                                request->cancel, err));
    return request_answer(request, process_json(process), err);
}

static int read_output(struct request *request, hutch_error **err)
{
    hutch_read_options options = { sizeof(options),
                                   request_flag(request, "follow", HUTCH_READ_FOLLOW) |
                                       request_flag(request, "asSpawner", HUTCH_READ_AS_SPAWNER) |
                                       request_flag(request, "noStdout", HUTCH_READ_NO_STDOUT) |
                                       request_flag(request, "noStderr", HUTCH_READ_NO_STDERR),
                                   hutch__field_number(request->params, "stdoutOffset"),
                                   hutch__field_number(request->params, "stderrOffset"),
                                   hutch__field_number(request->params, "timeoutMs"),
                                   request->cancel,
                                   send_output,
                                   send_gap,
                                   request };
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(hutch_process_read(request->sandbox, pid_of(request), &options, &process, err));
    return request_answer(request, process_json(process), err);
}

/* A process that still runs gets no reservation, which would hold up others for as long. */
static int wait_for(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(
        hutch_process_get(request->sandbox, pid_of(request), 0, &process, request->cancel, err));
    uint64_t retained = 0;
    for (hutch_stream stream = HUTCH_STDOUT; stream <= HUTCH_STDERR; stream++)
        retained += process->total_bytes[stream] - process->dropped_bytes[stream];
    if (process->result)
        HUTCH_TRY(reserve_result(request, retained, err));
    HUTCH_AUTO(hutch_result) result = NULL;
    HUTCH_TRY(hutch_process_wait(request->sandbox, pid_of(request),
                                 hutch__field_number(request->params, "timeoutMs"), &result,
                                 request->cancel, err));
    return answer_result(request, result, err);
}

static int write_input(struct request *request, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    HUTCH_TRY(hutch__base64_decode(request->params, "data", &bytes, err));
    return hutch_process_write(request->sandbox, pid_of(request), bytes.data, bytes.length,
                               request_flag(request, "close", HUTCH_WRITE_CLOSE), request->cancel,
                               err);
}

static int resize(struct request *request, hutch_error **err)
{
    return hutch_process_resize(request->sandbox, pid_of(request),
                                dimension(request->params, "rows"),
                                dimension(request->params, "columns"), request->cancel, err);
}

static int kill_tree(struct request *request, hutch_error **err)
{
    bool was_running;
    HUTCH_TRY(hutch_process_kill(request->sandbox, pid_of(request),
                                 hutch__json_string(request->params, "signal"), &was_running,
                                 request->cancel, err));
    return request_answer(request, json_pack("{sb}", "wasRunning", was_running), err);
}

static int detach(struct request *request, hutch_error **err)
{
    return hutch_process_detach(request->sandbox, pid_of(request), request->cancel, err);
}

static int release(struct request *request, hutch_error **err)
{
    return hutch_process_release(request->sandbox, pid_of(request), request->cancel, err);
}

#define PROCESS                                                                                    \
    SANDBOX,                                                                                       \
    {                                                                                              \
        "pid", HUTCH_FIELD_ID, true                                                                \
    }
#define TIMEOUT                                                                                    \
    {                                                                                              \
        "timeoutMs", HUTCH_FIELD_COUNT                                                             \
    }
#define COMMAND                                                                                    \
    SANDBOX, { "command", HUTCH_FIELD_TEXT }, { "argv", HUTCH_FIELD_ARRAY },                       \
        { "env", HUTCH_FIELD_OBJECT }, { "cwd", HUTCH_FIELD_TEXT }, { "user", HUTCH_FIELD_TEXT },  \
        TIMEOUT, { "maxRetainedBytes", HUTCH_FIELD_COUNT }, { "mergeStderr", HUTCH_FIELD_SWITCH }, \
        { "rows", HUTCH_FIELD_COUNT },                                                             \
    {                                                                                              \
        "columns", HUTCH_FIELD_COUNT                                                               \
    }

const struct method command_methods[] = {
    { "sandbox.exec",
      PARAMS(COMMAND, { "stdin", HUTCH_FIELD_TEXT }, STREAMS_INPUT,
             { "streamOutput", HUTCH_FIELD_SWITCH }, WINDOW),
      exec },
    { "process.spawn", PARAMS(COMMAND, { "lossless", HUTCH_FIELD_SWITCH }), spawn },
    { "process.list", PARAMS(SANDBOX), list },
    { "process.get", PARAMS(PROCESS, { "release", HUTCH_FIELD_SWITCH }), get },
    { "process.read",
      PARAMS(PROCESS, { "follow", HUTCH_FIELD_SWITCH }, { "asSpawner", HUTCH_FIELD_SWITCH },
             { "noStdout", HUTCH_FIELD_SWITCH }, { "noStderr", HUTCH_FIELD_SWITCH },
             { "stdoutOffset", HUTCH_FIELD_COUNT }, { "stderrOffset", HUTCH_FIELD_COUNT }, TIMEOUT,
             WINDOW),
      read_output },
    { "process.wait", PARAMS(PROCESS, TIMEOUT), wait_for },
    { "process.write",
      PARAMS(PROCESS, { "data", HUTCH_FIELD_TEXT }, { "close", HUTCH_FIELD_SWITCH }), write_input },
    { "process.resize",
      PARAMS(PROCESS, { "rows", HUTCH_FIELD_COUNT, true }, { "columns", HUTCH_FIELD_COUNT, true }),
      resize },
    { "process.kill", PARAMS(PROCESS, { "signal", HUTCH_FIELD_TEXT }), kill_tree },
    { "process.detach", PARAMS(PROCESS), detach },
    { "process.release", PARAMS(PROCESS), release },
    { 0 },
};
