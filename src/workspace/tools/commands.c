/* The tools that run commands and manage background processes. */
#include <inttypes.h>
#include <string.h>

#include "base/json/result_fields.h"
#include "base/text.h"
#include "workspace/transcript.h"

enum {
    DEFAULT_WAIT_MS = 30000,
    LINES_AFTER_KILL = 30,
    LISTED_MAX = 100,
    LISTED_COMMAND_BYTES = 200,
};

HUTCH_DEFINE_AUTO(hutch_result)
HUTCH_DEFINE_AUTO(hutch_process)

#define PID HUTCH_REQUIRED("pid", ID, "The process id that execute_command gave.")
#define TAIL HUTCH_OPTIONAL("tail", COUNT, "Show only this many of the last lines.")

static const struct hutch__field output_fields[] = {
    HUTCH_OPTIONAL("pid", ID, NULL),
    HUTCH_OPTIONAL("running", BOOLEAN, NULL),
    HUTCH_OPTIONAL("output", STRING, NULL),
    HUTCH_OPTIONAL("omittedBytes", COUNT, NULL),
    HUTCH_INCLUDE_OPTIONAL(hutch__ending_detail_fields),
    { 0 },
};

/* Leaves *out_ms as it is if the model gave no timeout. */
static int read_timeout(const struct hutch__tool_call *call, uint64_t *out_ms, hutch_error **err)
{
    const json_t *seconds = json_object_get(call->arguments, "timeout");
    double ms = json_number_value(seconds) * 1000;
    if (ms > (double)HUTCH_DURATION_MAX_MS)
        return hutch__fail(err, HUTCH_EINVALID, "'timeout' is in seconds, and at most a year");
    /* The time is rounded up, because 0 ms would select the default, or no wait at all. A model
     * that gives 0 seconds asks for no timeout. */
    if (ms > 0)
        *out_ms = (uint64_t)(ms + 0.999);
    else if (seconds)
        *out_ms = HUTCH_NO_TIMEOUT;
    return 0;
}

static json_t *pid_json(uint64_t id)
{
    return json_sprintf("%" PRIu64, id);
}

static void print_ending(struct hutch__tool_call *call, const hutch_result *result)
{
    const char *signal = hutch_result_signal(result);
    int code = hutch_result_exit_code(result);
    if (hutch_result_not_started(result))
        hutch__tool_print(call, "[The program could not be started; exit code %d]", code);
    else if (hutch_result_timed_out(result))
        hutch__tool_print(call,
                          "[Timed out after %.1f s, and was killed with all its children. Give a "
                          "longer timeout, or run it in the background]",
                          hutch_result_time_ms(result) / 1000);
    else if (hutch_result_oom_killed(result))
        hutch__tool_print(call, "[Killed, because the sandbox ran out of memory; exit code %d]",
                          code);
    else if (hutch_result_stopped(result))
        hutch__tool_print(
            call, "[Killed before it had finished, because the sandbox was stopped; exit code %d]",
            code);
    else if (signal)
        hutch__tool_print(call, "[%s by the signal %s; exit code %d]",
                          hutch_result_killed(result) ? "Killed" : "Ended", signal, code);
    else if (hutch_result_killed(result))
        hutch__tool_print(call, "[Killed before it had finished; exit code %d]", code);
    else
        hutch__tool_print(call, "[Exit code %d]", code);
}

/* `result` is NULL for a process that is still running. */
static int report_output(struct hutch__tool_call *call, struct hutch__transcript *transcript,
                         uint64_t last_lines, const hutch_result *result, hutch_error **err)
{
    uint64_t omitted = hutch__transcript_write(transcript, last_lines, &call->text);
    call->fields =
        json_pack("{so sI sb}", "output", hutch__json_text(call->text.data, call->text.length),
                  "omittedBytes", (json_int_t)omitted, "running", !result);
    if (!call->text.length)
        hutch__tool_print(call, "[No output]");
    if (!result)
        return 0;
    print_ending(call, result);
    json_t *ending = hutch__result_ending_details(result);
    /* `signal` would be null, and a tool leaves a field out instead of making it null. */
    if (!hutch_result_signal(result))
        json_object_del(ending, "signal");
    return json_object_update_new(call->fields, ending) < 0 ? hutch__fail_memory(err) : 0;
}

static int execute_command(struct hutch__tool_call *call, hutch_error **err)
{
    hutch_exec_options command = { .size = sizeof(command),
                                   .flags = HUTCH_EXEC_MERGE_STDERR,
                                   .command = hutch__json_string(call->arguments, "command"),
                                   .cwd = hutch__json_string(call->arguments, "cwd"),
                                   .cancel = call->options.cancel };
    uint64_t last_lines = hutch__field_number(call->arguments, "tail");
    HUTCH_TRY(read_timeout(call, &command.timeout_ms, err));
    if (hutch__json_flag(call->arguments, "background")) {
        uint64_t id;
        HUTCH_TRY(hutch_process_spawn(call->sandbox, &command, &id, err));
        hutch__tool_print(call,
                          "Started in the background, with pid %" PRIu64
                          ". get_process_output shows its output%s.",
                          id, last_lines ? ", and takes the tail" : "");
        call->fields = json_pack("{sosb}", "pid", pid_json(id), "running", true);
        return 0;
    }
    HUTCH_AUTO_TRANSCRIPT transcript = { .options = &call->options };
    HUTCH_AUTO(hutch_result) result = NULL;
    command.max_retained_bytes = HUTCH_RETAIN_NOTHING;
    command.on_output = hutch__transcript_add;
    command.user_data = &transcript;
    int r = hutch_sandbox_exec(call->sandbox, &command, &result, err);
    if (r == 0)
        return report_output(call, &transcript, last_lines, result, err);
    /* The model still gets the output that arrived before the failure. */
    hutch__transcript_write(&transcript, last_lines, &call->text);
    return r;
}

static const struct hutch__tool execute_command_tool = {
    .public = { .name = "execute_command",
                .title = "Run a command",
                .description =
                    "Run a shell command in the sandbox, and get its output and exit code. Each "
                    "call has a new "
                    "shell, so cd and export do not carry over, but files do. Stdin is empty. Long "
                    "output is cut "
                    "to its start and end, control characters are removed, and a carriage return "
                    "redraws its "
                    "line. For a server, or anything else that keeps running, set background.",
                .reaches_network = true },
    .input = HUTCH_FIELDS(
        HUTCH_REQUIRED("command", TEXT, "A line for sh -c."),
        HUTCH_OPTIONAL(
            "timeout", NUMBER,
            "Seconds after which it is killed with its children; 0 is never. By default the "
            "sandbox's, and none in the background."),
        HUTCH_OPTIONAL("cwd", TEXT, "Where it starts. By default the working directory."), TAIL,
        HUTCH_OPTIONAL("background", BOOLEAN,
                       "Return a pid at once, and leave it running with its stdin open.")),
    .output = HUTCH_FIELDS(HUTCH_INCLUDE(output_fields)),
    .run = execute_command,
};

/* The state of one read of a background process's output. */
struct reader {
    struct hutch__transcript transcript;
    uint64_t offset; /* the offset in stdout, into which these tools merge stderr */
};

static void reader_clear(struct reader *reader)
{
    hutch__transcript_clear(&reader->transcript);
}

static void reader_add_output(void *user_data, hutch_stream stream, const void *bytes,
                              size_t length)
{
    struct reader *reader = user_data;
    if (stream == HUTCH_STDOUT)
        reader->offset += length;
    hutch__transcript_add(&reader->transcript, stream, bytes, length);
}

static void reader_skip_gap(void *user_data, hutch_stream stream, uint64_t length)
{
    struct reader *reader = user_data;
    if (stream == HUTCH_STDOUT)
        reader->offset += length;
    hutch__transcript_skip(&reader->transcript, length);
}

/* Unless `wait_ms` is 0, this first waits that long for the process to end. */
static int show_process(struct hutch__tool_call *call, uint64_t wait_ms, uint64_t last_lines,
                        hutch_error **err)
{
    uint64_t id = hutch__field_number(call->arguments, "pid");
    HUTCH_CLEANUP(reader_clear)
    struct reader reader = { .transcript = { .options = &call->options },
                             .offset = hutch__field_number(call->arguments, "offset") };
    hutch_read_options options = { .size = sizeof(options),
                                   .flags = wait_ms ? HUTCH_READ_FOLLOW : 0,
                                   .stdout_offset = reader.offset,
                                   .timeout_ms = wait_ms,
                                   .cancel = call->options.cancel,
                                   .on_output = reader_add_output,
                                   .on_missed = reader_skip_gap,
                                   .user_data = &reader };
    HUTCH_AUTO(hutch_process) process = NULL;
    int r = hutch_process_read(call->sandbox, id, &options, &process, err);
    if (r < 0 && (r != HUTCH_EDEADLINE || !wait_ms))
        return r;
    hutch__error_clear(err);
    const hutch_result *result = process ? process->result : NULL;
    if (!result) {
        /* The output may end in the middle of a UTF-8 character, so those bytes are left for the
         * next call. */
        struct hutch__buf *line = &reader.transcript.line;
        size_t unfinished = hutch__text_incomplete_length(line->data, line->length);
        line->length -= unfinished;
        reader.offset -= HUTCH_MIN(unfinished, reader.offset);
    }
    HUTCH_TRY(report_output(call, &reader.transcript, last_lines, result, err));
    if (!result)
        hutch__tool_print(call,
                          "[Still running. For only what comes next, give offset %" PRIu64 "]",
                          reader.offset);
    json_t *position =
        json_pack("{sosI}", "pid", pid_json(id), "nextOffset", (json_int_t)reader.offset);
    return json_object_update_new(call->fields, position) < 0 ? hutch__fail_memory(err) : 0;
}

static void add_process(void *user_data, const hutch_process *process)
{
    json_t **list = user_data;
    json_t *fields = json_pack(
        "{so so sb}", "pid", pid_json(process->id), "command",
        hutch__json_text(process->command, strnlen(process->command, LISTED_COMMAND_BYTES)),
        "running", !process->result);
    if (process->result)
        hutch__json_merge(&fields,
                          json_pack("{si}", "exitCode", hutch_result_exit_code(process->result)));
    hutch__json_append(list, fields);
    if (json_array_size(*list) > LISTED_MAX)
        json_array_remove(*list, 0);
}

static int list_processes(struct hutch__tool_call *call, hutch_error **err)
{
    if (json_object_size(call->arguments))
        return hutch__fail(err, HUTCH_EINVALID,
                           "'pid' is missing; give it, or nothing at all to list the processes");
    json_auto_t *list = json_array();
    HUTCH_TRY(hutch_process_list(call->sandbox, add_process, &list, call->options.cancel, err));
    size_t i;
    json_t *process;
    json_array_foreach(list, i, process) {
        HUTCH_AUTO_FREE char *command =
            hutch__text_printable(hutch__json_string(process, "command"));
        if (!command)
            return hutch__fail_memory(err);
        hutch__tool_print(call, "%s %s: %s", hutch__json_string(process, "pid"),
                          hutch__json_flag(process, "running") ? "running" : "ended", command);
    }
    if (json_array_size(list) == 0)
        hutch__tool_print(call, "[No background processes]");
    else if (json_array_size(list) == LISTED_MAX)
        hutch__tool_print(call, "[These are the newest 100]");
    call->fields = json_pack("{sO}", "processes", list);
    return 0;
}

static int get_process_output(struct hutch__tool_call *call, hutch_error **err)
{
    if (!json_object_get(call->arguments, "pid"))
        return list_processes(call, err);
    uint64_t wait_ms = hutch__json_flag(call->arguments, "wait") ? DEFAULT_WAIT_MS : 0;
    HUTCH_TRY(read_timeout(call, &wait_ms, err));
    if (json_is_false(json_object_get(call->arguments, "wait")))
        wait_ms = 0;
    return show_process(call, wait_ms, hutch__field_number(call->arguments, "tail"), err);
}

static const struct hutch__tool get_process_output_tool = {
    .public = { .name = "get_process_output",
                .title = "Read a background process",
                .description = "Get the output of a background process, and whether it still runs. "
                               "With no arguments, list "
                               "the background processes.",
                .read_only = true,
                .idempotent = true },
    .input = HUTCH_FIELDS(
        HUTCH_OPTIONAL("pid", ID, "The process id that execute_command gave."), TAIL,
        HUTCH_OPTIONAL(
            "offset", COUNT,
            "Skip this many bytes, as the last call suggested, to see only what is new."),
        HUTCH_OPTIONAL("wait", BOOLEAN, "First wait for it to end, for at most 30 seconds."),
        HUTCH_OPTIONAL(
            "timeout", NUMBER,
            "Unless wait is false, wait for at most this many seconds; 0 means no limit. "
            "The process is "
            "not killed.")),
    .output = HUTCH_FIELDS(HUTCH_INCLUDE(output_fields), HUTCH_OPTIONAL("nextOffset", COUNT, NULL),
                           HUTCH_OPTIONAL("processes", ARRAY, NULL)),
    .run = get_process_output,
};

static int kill_process(struct hutch__tool_call *call, hutch_error **err)
{
    bool was_running;
    HUTCH_TRY(hutch_process_kill(call->sandbox, hutch__field_number(call->arguments, "pid"), NULL,
                                 &was_running, call->options.cancel, err));
    HUTCH_TRY(show_process(call, 0, LINES_AFTER_KILL, err));
    if (!was_running)
        hutch__tool_print(call, "[It had already ended]");
    if (json_object_set(call->fields, "wasRunning", json_boolean(was_running)) < 0)
        return hutch__fail_memory(err);
    return 0;
}

static const struct hutch__tool kill_process_tool = {
    .public = { .name = "kill_process",
                .title = "Kill a background process",
                .description =
                    "Kill a background process with all its children, and get its last output.",
                .idempotent = true },
    .input = HUTCH_FIELDS(PID),
    .output = HUTCH_FIELDS(HUTCH_INCLUDE(output_fields), HUTCH_OPTIONAL("nextOffset", COUNT, NULL),
                           HUTCH_OPTIONAL("wasRunning", BOOLEAN, NULL)),
    .run = kill_process,
};

static int send_input(struct hutch__tool_call *call, hutch_error **err)
{
    const json_t *input = json_object_get(call->arguments, "input");
    size_t length = json_string_length(input);
    bool closes = hutch__json_flag(call->arguments, "close");
    if (!input && !closes)
        return hutch__fail(err, HUTCH_EINVALID,
                           "there is nothing to do; give 'input', 'close' or both");
    HUTCH_TRY(hutch_process_write(call->sandbox, hutch__field_number(call->arguments, "pid"),
                                  json_string_value(input), length, closes ? HUTCH_WRITE_CLOSE : 0,
                                  call->options.cancel, err));
    bool lacks_newline = length && !closes && json_string_value(input)[length - 1] != '\n';
    hutch__tool_print(call, "Sent %zu bytes%s.%s", length, closes ? ", and closed its stdin" : "",
                      lacks_newline ? " They end in no newline, which most programs wait for."
                                    : "");
    call->fields = json_pack("{sIsb}", "bytes", (json_int_t)length, "closed", closes);
    return 0;
}

static const struct hutch__tool send_input_tool = {
    .public = { .name = "send_input",
                .title = "Send input to a process",
                .description = "Write to the stdin of a background process. get_process_output "
                               "then shows its answer. "
                               "Beyond 64 KB, this waits until the process reads.",
                .reaches_network = true },
    .input = HUTCH_FIELDS(
        PID,
        HUTCH_OPTIONAL("input", STRING, "Sent exactly as given, so end a line with a newline."),
        HUTCH_OPTIONAL("close", BOOLEAN,
                       "Close its stdin afterwards, so that it reads end of file.")),
    .output =
        HUTCH_FIELDS(HUTCH_OPTIONAL("bytes", COUNT, NULL), HUTCH_OPTIONAL("closed", BOOLEAN, NULL)),
    .run = send_input,
};

const struct hutch__tool *const hutch__command_tools[] = {
    &execute_command_tool, &get_process_output_tool, &kill_process_tool, &send_input_tool, NULL,
};
