/* The methods that run commands, and that read and control background processes. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/json/result_fields.h"
#include "server/describe.h"
#include "server/serve/method.h"

HUTCH_DEFINE_AUTO(hutch_result)
HUTCH_DEFINE_AUTO(hutch_process)

enum {
    DEFAULT_RETAINED_BYTES = 1 << 20,
    ORDINARY_RESULT_BYTES = 2 * DEFAULT_RETAINED_BYTES,
    RECONNECTS_MAX = 3,
};

/* These limit the command output that results hold in memory, and docs/serve.md states them.
 * Results over ORDINARY_RESULT_BYTES have their own budget, so that one of them does not hold up
 * every ordinary command. */
static struct budget ordinary_results = { .limit_bytes = 256 << 20 };
static struct budget large_results = { .limit_bytes = 2 * HUTCH_RETAIN_MAX };

/* The options of a command, and the memory that they point to. */
struct command {
    hutch_exec_options options;
    const char **argv;
    struct assignments env;
    struct hutch__buf input;
};

static void command_clear(struct command *command)
{
    free(command->argv);
    assignments_clear(&command->env);
    hutch_terminal_free(command->options.terminal);
    hutch__buf_clear(&command->input);
}

/* Translates a limit from the protocol to the library. In a request, an absent parameter means the
 * default and 0 means none. In the library, 0 means the default, and none is a special constant,
 * which the caller passes as `none`. */
static uint64_t read_limit(const struct request *request, const char *name, uint64_t none)
{
    if (!json_object_get(request->params, name))
        return 0;
    uint64_t value = request_number(request, name);
    return value ? value : none;
}

/* A huge value is clamped, so that the cast cannot wrap it around to a valid size. */
static unsigned read_dimension(const struct request *request, const char *name)
{
    uint64_t value = request_number(request, name);
    return (unsigned)HUTCH_MIN(value, UINT32_MAX);
}

static int read_command(const struct request *request, struct command *command, hutch_error **err)
{
    const json_t *params = request->params;
    hutch_exec_options *options = &command->options;
    *options = (hutch_exec_options){
        .size = sizeof(*options),
        .flags = request_flag(request, "mergeStderr", HUTCH_EXEC_MERGE_STDERR) |
                 request_flag(request, "lossless", HUTCH_EXEC_LOSSLESS) |
                 request_flag(request, "streamInput", HUTCH_EXEC_STDIN_FD),
        .command = request_text(request, "command"),
        .cwd = request_text(request, "cwd"),
        .user = request_text(request, "user"),
        .timeout_ms = read_limit(request, "timeoutMs", HUTCH_NO_TIMEOUT),
        .max_retained_bytes = read_limit(request, "maxRetainedBytes", HUTCH_RETAIN_NOTHING),
        .cancel = request->cancel,
    };
    if (options->flags & HUTCH_EXEC_STDIN_FD)
        options->stdin_fd = request->call->input[0];
    if (json_object_get(params, "argv"))
        HUTCH_TRY(string_list_new(json_object_get(params, "argv"), &command->argv, err));
    if (json_object_get(params, "rows") || json_object_get(params, "columns"))
        HUTCH_TRY(hutch_terminal_new(&options->terminal, read_dimension(request, "rows"),
                                     read_dimension(request, "columns"), err));
    if (json_object_get(params, "stdin")) {
        HUTCH_TRY(request_bytes(request, "stdin", &command->input, err));
        options->stdin_data = hutch__buf_text(&command->input);
        options->stdin_length = command->input.length;
    }
    HUTCH_TRY(request_assignments(request, "env", &command->env, err));
    options->argv = command->argv;
    options->env = command->env.list;
    return 0;
}

static const char *stream_name(hutch_stream stream)
{
    return stream == HUTCH_STDERR ? "stderr" : "stdout";
}

static void send_output(void *request, hutch_stream stream, const void *bytes, size_t length)
{
    request_send_output(request, stream_name(stream), bytes, length);
}

/* Memory for the result is reserved before the command starts, because a running command cannot be
 * asked to retain less. */
static int reserve_result(struct request *request, uint64_t bytes, hutch_error **err)
{
    if (!bytes)
        return 0;
    struct budget *budget = bytes <= ORDINARY_RESULT_BYTES ? &ordinary_results : &large_results;
    return rpc_reserve_result(request->call, budget, HUTCH_MIN(bytes, budget->limit_bytes), err);
}

static uint64_t worst_case_result_bytes(const hutch_exec_options *options)
{
    uint64_t per_stream = options->max_retained_bytes;
    /* A command that asks for more than HUTCH_RETAIN_MAX needs no memory either, because the
     * library will refuse it. */
    if (per_stream == HUTCH_RETAIN_NOTHING || per_stream > HUTCH_RETAIN_MAX)
        return 0;
    if (!per_stream)
        per_stream = DEFAULT_RETAINED_BYTES;
    return options->flags & HUTCH_EXEC_MERGE_STDERR ? per_stream : 2 * per_stream;
}

static int exec_command(struct request *request, hutch_error **err)
{
    HUTCH_CLEANUP(command_clear) struct command command = { 0 };
    HUTCH_AUTO(hutch_result) result = NULL;
    HUTCH_TRY(read_command(request, &command, err));
    if (hutch__json_flag(request->params, "streamOutput") || request_number(request, "window"))
        command.options.on_output = send_output;
    command.options.user_data = request;
    HUTCH_TRY(reserve_result(request, worst_case_result_bytes(&command.options), err));
    HUTCH_TRY(hutch_sandbox_exec(request->sandbox, &command.options, &result, err));
    return request_add_result(request, hutch__result_with_base64(result), err);
}

static int spawn_process(struct request *request, hutch_error **err)
{
    HUTCH_CLEANUP(command_clear) struct command command = { 0 };
    uint64_t id;
    HUTCH_TRY(read_command(request, &command, err));
    HUTCH_TRY(hutch_process_spawn(request->sandbox, &command.options, &id, err));
    return request_add_result(request, json_pack("{so}", "pid", json_sprintf("%" PRIu64, id)), err);
}

static uint64_t pid_of(const struct request *request)
{
    return request_number(request, "pid");
}

static void add_process(void *list, const hutch_process *process)
{
    hutch__json_append(list, process_json(process));
}

static int list_processes(struct request *request, hutch_error **err)
{
    json_auto_t *found = json_array();
    HUTCH_TRY(hutch_process_list(request->sandbox, add_process, &found, request->cancel, err));
    return request_add_result(request, json_pack("{sO}", "processes", found), err);
}

static int get_process(struct request *request, hutch_error **err)
{
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(hutch_process_get(request->sandbox, pid_of(request),
                                request_flag(request, "release", HUTCH_GET_RELEASE), &process,
                                request->cancel, err));
    return request_add_result(request, process_json(process), err);
}

/* A read of a process's output. The offsets in its options advance with each notification, so a
 * read that is repeated after a lost link neither repeats nor skips a byte. */
struct reader {
    struct request *request;
    hutch_read_options options;
    int reconnects; /* since the last output */
};

static void reader_advance(struct reader *reader, hutch_stream stream, uint64_t length)
{
    if (stream == HUTCH_STDERR)
        reader->options.stderr_offset += length;
    else
        reader->options.stdout_offset += length;
    reader->reconnects = 0;
}

static void reader_send_output(void *user_data, hutch_stream stream, const void *bytes,
                               size_t length)
{
    struct reader *reader = user_data;
    send_output(reader->request, stream, bytes, length);
    reader_advance(reader, stream, length);
}

static void reader_send_gap(void *user_data, hutch_stream stream, uint64_t length)
{
    struct reader *reader = user_data;
    request_notify(reader->request, "missed",
                   json_pack("{sssI}", "stream", stream_name(stream), "bytes", (json_int_t)length));
    reader_advance(reader, stream, length);
}

/* A process outlives the link to its sandbox, and the library makes a new link for the next call.
 * The request's timeout covers all attempts together. */
static int read_with_reconnects(struct reader *reader, hutch_process **out, hutch_error **err)
{
    const struct request *request = reader->request;
    uint64_t deadline_ms = hutch__now_ms() + reader->options.timeout_ms;
    for (;;) {
        int r = hutch_process_read(request->sandbox, pid_of(request), &reader->options, out, err);
        if (r != HUTCH_ELINK_LOST || reader->reconnects == RECONNECTS_MAX)
            return r;
        hutch__error_clear(err);
        reader->reconnects++;
        /* The timeout must stay above 0, because 0 would mean no limit. */
        uint64_t now_ms = hutch__now_ms();
        if (reader->options.timeout_ms)
            reader->options.timeout_ms = deadline_ms > now_ms ? deadline_ms - now_ms : 1;
    }
}

static int read_process(struct request *request, hutch_error **err)
{
    struct reader reader = { .request = request };
    reader.options = (hutch_read_options){
        .size = sizeof(reader.options),
        .flags = request_flag(request, "follow", HUTCH_READ_FOLLOW) |
                 request_flag(request, "asSpawner", HUTCH_READ_AS_SPAWNER) |
                 request_flag(request, "noStdout", HUTCH_READ_NO_STDOUT) |
                 request_flag(request, "noStderr", HUTCH_READ_NO_STDERR),
        .stdout_offset = request_number(request, "stdoutOffset"),
        .stderr_offset = request_number(request, "stderrOffset"),
        .timeout_ms = request_number(request, "timeoutMs"),
        .cancel = request->cancel,
        .on_output = reader_send_output,
        .on_missed = reader_send_gap,
        .user_data = &reader,
    };
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(read_with_reconnects(&reader, &process, err));
    return request_add_result(request, process_json(process), err);
}

/* Memory for the result is reserved only if the process has already ended. A reservation for a
 * running process would hold up other requests until it ends. */
static int wait_for_process(struct request *request, hutch_error **err)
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
                                 request_number(request, "timeoutMs"), &result, request->cancel,
                                 err));
    return request_add_result(request, hutch__result_with_base64(result), err);
}

static int write_to_process(struct request *request, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    HUTCH_TRY(request_bytes(request, "data", &bytes, err));
    return hutch_process_write(request->sandbox, pid_of(request), bytes.data, bytes.length,
                               request_flag(request, "close", HUTCH_WRITE_CLOSE), request->cancel,
                               err);
}

static int resize_terminal(struct request *request, hutch_error **err)
{
    return hutch_process_resize(request->sandbox, pid_of(request), read_dimension(request, "rows"),
                                read_dimension(request, "columns"), request->cancel, err);
}

static int kill_process(struct request *request, hutch_error **err)
{
    bool was_running;
    HUTCH_TRY(hutch_process_kill(request->sandbox, pid_of(request), request_text(request, "signal"),
                                 &was_running, request->cancel, err));
    return request_add_result(request, json_pack("{sb}", "wasRunning", was_running), err);
}

static int detach_process(struct request *request, hutch_error **err)
{
    return hutch_process_detach(request->sandbox, pid_of(request), request->cancel, err);
}

static int release_process(struct request *request, hutch_error **err)
{
    return hutch_process_release(request->sandbox, pid_of(request), request->cancel, err);
}

static const struct hutch__field command_params[] = {
    SANDBOX,
    HUTCH_OPTIONAL("command", TEXT, "A line for sh -c. Give this or argv."),
    HUTCH_OPTIONAL("argv", ARRAY, "The program and its arguments, which no shell reads.",
                   .items = HUTCH_FIELD_TEXT),
    HUTCH_OPTIONAL("env", OBJECT, "Further environment variables.", .items = HUTCH_FIELD_TEXT),
    HUTCH_OPTIONAL("cwd", TEXT, "Where it starts. By default the working directory."),
    HUTCH_OPTIONAL("user", TEXT, "NAME or UID, with an optional :GROUP."),
    HUTCH_OPTIONAL("timeoutMs", COUNT, "Kill it after this long; 0 is never."),
    HUTCH_OPTIONAL("maxRetainedBytes", COUNT, "How much of each stream to keep. By default 1 MiB."),
    HUTCH_OPTIONAL("mergeStderr", BOOLEAN, "Send stderr to stdout, which keeps their order."),
    HUTCH_OPTIONAL("rows", COUNT, "Run it on a terminal of this height."),
    HUTCH_OPTIONAL("columns", COUNT, "The width of that terminal."),
    { 0 },
};

#define PID HUTCH_REQUIRED("pid", ID, "The id of the process.")
#define WAIT_TIMEOUT                                                                               \
    HUTCH_OPTIONAL("timeoutMs", COUNT, "Fail with `deadline` after this long. The process runs on.")

const struct method command_methods[] = {
    { .name = "sandbox.exec",
      .description = "Runs a command, and waits for it. A command that fails is a result.",
      .params = HUTCH_FIELDS(HUTCH_INCLUDE(command_params),
                             HUTCH_OPTIONAL("stdin", BYTES, "All of its input."), STREAM_INPUT,
                             HUTCH_OPTIONAL("streamOutput", BOOLEAN, "Send `output` as it comes."),
                             WINDOW, NO_STEP),
      .result = &hutch__command_result_shape,
      .run = exec_command },
    { .name = "process.spawn",
      .description = "Starts a background process, with its stdin open.",
      .params = HUTCH_FIELDS(
          HUTCH_INCLUDE(command_params),
          HUTCH_OPTIONAL("lossless", BOOLEAN,
                         "Make it wait instead of dropping output that asSpawner has not read.")),
      .result = RESULT(PID),
      .run = spawn_process },
    { .name = "process.list",
      .description = "Lists the background processes.",
      .params = HUTCH_FIELDS(SANDBOX),
      .result =
          RESULT(HUTCH_REQUIRED("processes", ARRAY, "Oldest first.", .shape = &process_shape)),
      .run = list_processes },
    { .name = "process.get",
      .description = "Describes a background process.",
      .params = HUTCH_FIELDS(
          SANDBOX, PID, HUTCH_OPTIONAL("release", BOOLEAN, "Also release it, if it has ended.")),
      .result = &process_shape,
      .run = get_process },
    { .name = "process.read",
      .description = "Sends a process's output as `output` and `missed`, and then describes it. "
                     "If the link to the sandbox is lost, the read continues on a new one.",
      .params = HUTCH_FIELDS(
          SANDBOX, PID, HUTCH_OPTIONAL("follow", BOOLEAN, "Continue until the process has ended."),
          HUTCH_OPTIONAL("asSpawner", BOOLEAN, "Be the reader that a lossless process waits for."),
          HUTCH_OPTIONAL("noStdout", BOOLEAN, "Leave stdout out."),
          HUTCH_OPTIONAL("noStderr", BOOLEAN, "Leave stderr out."),
          HUTCH_OPTIONAL("stdoutOffset", COUNT, "Skip this many bytes of stdout."),
          HUTCH_OPTIONAL("stderrOffset", COUNT, "Skip this many bytes of stderr."), WAIT_TIMEOUT,
          WINDOW),
      .result = &process_shape,
      .run = read_process },
    { .name = "process.wait",
      .description = "Waits for a process to end. It can be repeated.",
      .params = HUTCH_FIELDS(SANDBOX, PID, WAIT_TIMEOUT),
      .result = &hutch__command_result_shape,
      .run = wait_for_process },
    { .name = "process.write",
      .description = "Writes to the stdin of a process.",
      .params = HUTCH_FIELDS(SANDBOX, PID, HUTCH_OPTIONAL("data", BYTES, "The bytes to write."),
                             HUTCH_OPTIONAL("close", BOOLEAN, "Close its stdin afterwards.")),
      .run = write_to_process },
    { .name = "process.resize",
      .description = "Changes the size of a process's terminal.",
      .params = HUTCH_FIELDS(SANDBOX, PID, HUTCH_REQUIRED("rows", COUNT, "The new height."),
                             HUTCH_REQUIRED("columns", COUNT, "The new width.")),
      .run = resize_terminal },
    { .name = "process.kill",
      .description = "Signals a process and all its children.",
      .params = HUTCH_FIELDS(
          SANDBOX, PID, HUTCH_OPTIONAL("signal", TEXT, "Such as TERM or 15. By default KILL.")),
      .result = RESULT(HUTCH_REQUIRED("wasRunning", BOOLEAN, "The process had not yet ended.")),
      .run = kill_process },
    { .name = "process.detach",
      .description = "Lets a lossless process run on without waiting for its reader.",
      .params = HUTCH_FIELDS(SANDBOX, PID),
      .run = detach_process },
    { .name = "process.release",
      .description = "Forgets a process that has ended, and its output.",
      .params = HUTCH_FIELDS(SANDBOX, PID),
      .run = release_process },
    { 0 },
};
