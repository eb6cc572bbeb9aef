/* The tools that run commands and look after background processes. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "workspace/transcript.h"

enum {
    WAIT_MS = 30000,
    LINES_AFTER_KILL = 30,
    LISTED_MAX = 100,
};

HUTCH_DEFINE_AUTO(hutch_result)
HUTCH_DEFINE_AUTO(hutch_process)

#define PID                                                                                        \
    {                                                                                              \
        "pid", HUTCH_FIELD_ID, true, "The process id that execute_command gave."                   \
    }
#define TAIL                                                                                       \
    {                                                                                              \
        "tail", HUTCH_FIELD_COUNT, false, "Show only this many of the last lines."                 \
    }
#define OUTPUT_FIELDS                                                                              \
    { "pid", HUTCH_FIELD_ID }, { "running", HUTCH_FIELD_SWITCH },                                  \
        { "output", HUTCH_FIELD_STRING }, { "omittedBytes", HUTCH_FIELD_COUNT },                   \
        { "exitCode", HUTCH_FIELD_COUNT }, { "timedOut", HUTCH_FIELD_SWITCH },                     \
        { "killed", HUTCH_FIELD_SWITCH }, { "oomKilled", HUTCH_FIELD_SWITCH },                     \
        { "signal", HUTCH_FIELD_TEXT }, { "stopped", HUTCH_FIELD_SWITCH },                         \
    {                                                                                              \
        "executionTimeMs", HUTCH_FIELD_NUMBER                                                      \
    }

static int read_timeout(const struct hutch__tool_call *call, uint64_t *out_ms, hutch_error **err)
{
    const json_t *seconds = json_object_get(call->arguments, "timeout");
    double ms = json_number_value(seconds) * 1000;
    if (ms > (double)HUTCH_DURATION_MAX_MS)
        return hutch__fail(err, HUTCH_EINVALID, "'timeout' is in seconds, and at most a year");
    if (seconds)
        *out_ms = ms > 0 ? (uint64_t)(ms + 0.999) : HUTCH_NO_TIMEOUT;
    return 0;
}

static json_t *id_text(uint64_t id)
{
    return json_sprintf("%" PRIu64, id);
}

static void say_ending(struct hutch__tool_call *call, const hutch_result *result)
{
    const char *signal = hutch_result_signal(result);
    int code = hutch_result_exit_code(result);
    if (hutch_result_timed_out(result))
        hutch__tool_say(call,
                        "[Timed out after %.1f s, and was killed with all its children. Give a "
                        "longer timeout, or run it in the background]",
                        hutch_result_time_ms(result) / 1000);
    else if (hutch_result_oom_killed(result))
        hutch__tool_say(call, "[Killed, because the sandbox ran out of memory; exit code %d]",
                        code);
    else if (hutch_result_stopped(result))
        hutch__tool_say(
            call, "[Killed before it had finished, because the sandbox was stopped; exit code %d]",
            code);
    else if (signal)
        hutch__tool_say(call, "[%s by the signal %s; exit code %d]",
                        hutch_result_killed(result) ? "Killed" : "Ended", signal, code);
    else if (hutch_result_killed(result))
        hutch__tool_say(call, "[Killed before it had finished; exit code %d]", code);
    else
        hutch__tool_say(call, "[Exit code %d]", code);
}

/* `result` is NULL for what still runs. */
static int present(struct hutch__tool_call *call, struct hutch__transcript *transcript,
                   uint64_t last_lines, const hutch_result *result, hutch_error **err)
{
    uint64_t omitted = hutch__transcript_write(transcript, last_lines, &call->text);
    call->fields =
        json_pack("{so sI sb}", "output", hutch__json_text(call->text.data, call->text.length),
                  "omittedBytes", (json_int_t)omitted, "running", !result);
    if (!call->text.length)
        hutch__tool_say(call, "[No output]");
    if (!result)
        return 0;
    say_ending(call, result);
    json_t *ending = json_pack(
        "{si sb sb sb sb ss* sf}", "exitCode", hutch_result_exit_code(result), "timedOut",
        hutch_result_timed_out(result), "killed", hutch_result_killed(result), "stopped",
        hutch_result_stopped(result), "oomKilled", hutch_result_oom_killed(result), "signal",
        hutch_result_signal(result), "executionTimeMs", hutch_result_time_ms(result));
    return json_object_update_new(call->fields, ending) < 0 ? hutch__fail_memory(err) : 0;
}

static int execute_command(struct hutch__tool_call *call, hutch_error **err)
{
    hutch_exec_options command = { sizeof(command), HUTCH_EXEC_MERGE_STDERR,
                                   hutch__json_string(call->arguments, "command"),
                                   .cwd = hutch__json_string(call->arguments, "cwd"),
                                   .cancel = call->options.cancel };
    uint64_t last_lines = hutch__field_number(call->arguments, "tail");
    HUTCH_TRY(read_timeout(call, &command.timeout_ms, err));
    if (hutch__json_flag(call->arguments, "background")) {
        uint64_t id;
        HUTCH_TRY(hutch_process_spawn(call->sandbox, &command, &id, err));
        hutch__tool_say(call,
                        "Started in the background, with pid %" PRIu64
                        ". get_process_output shows its output%s.",
                        id, last_lines ? ", and takes the tail" : "");
        call->fields = json_pack("{sosb}", "pid", id_text(id), "running", true);
        return 0;
    }
    HUTCH_AUTO_TRANSCRIPT transcript = { &call->options };
    HUTCH_AUTO(hutch_result) result = NULL;
    command.max_retained_bytes = HUTCH_RETAIN_NOTHING;
    command.on_output = hutch__transcript_add;
    command.user_data = &transcript;
    int r = hutch_sandbox_exec(call->sandbox, &command, &result, err);
    if (r == 0)
        return present(call, &transcript, last_lines, result, err);
    hutch__transcript_write(&transcript, last_lines, &call->text);
    return r;
}

const struct hutch__tool hutch__execute_command = {
    { "execute_command", "Run a command",
      "Run a shell command in the sandbox, and get its output and exit code. Each call has a new "
      "shell, so cd and export do not carry over, but files do. Stdin is empty. Long output is cut "
      "to its start and end, control characters are removed, and a carriage return redraws its "
      "line. For a server, or anything else that keeps running, set background.",
      .reaches_network = true },
    HUTCH_FIELDS(
        { "command", HUTCH_FIELD_TEXT, true, "A line for sh -c." },
        { "timeout", HUTCH_FIELD_NUMBER, false,
          "Seconds after which it is killed with its children; 0 is never. By default the "
          "sandbox's, and none in the background." },
        { "cwd", HUTCH_FIELD_TEXT, false, "Where it starts. By default the working directory." },
        TAIL,
        { "background", HUTCH_FIELD_SWITCH, false,
          "Return a pid at once, and leave it running with its stdin open." }),
    HUTCH_FIELDS(OUTPUT_FIELDS),
    execute_command,
};

struct reading {
    struct hutch__transcript transcript;
    uint64_t offset;
};

static void reading_clear(struct reading *reading)
{
    hutch__transcript_clear(&reading->transcript);
}

static void take_output(void *user_data, hutch_stream stream, const void *bytes, size_t length)
{
    struct reading *reading = user_data;
    reading->offset += stream == HUTCH_STDOUT ? length : 0;
    hutch__transcript_add(&reading->transcript, stream, bytes, length);
}

static void take_gap(void *user_data, hutch_stream stream, uint64_t length)
{
    struct reading *reading = user_data;
    reading->offset += stream == HUTCH_STDOUT ? length : 0;
    hutch__transcript_skip(&reading->transcript, length);
}

/* Follows it for `wait_ms` if that is not 0. */
static int show_process(struct hutch__tool_call *call, uint64_t wait_ms, uint64_t last_lines,
                        hutch_error **err)
{
    uint64_t id = hutch__field_number(call->arguments, "pid");
    HUTCH_CLEANUP(reading_clear)
    struct reading reading = { { &call->options }, hutch__field_number(call->arguments, "offset") };
    hutch_read_options options = { sizeof(options),
                                   wait_ms ? HUTCH_READ_FOLLOW : 0,
                                   reading.offset,
                                   .timeout_ms = wait_ms,
                                   .cancel = call->options.cancel,
                                   .on_output = take_output,
                                   .on_missed = take_gap,
                                   .user_data = &reading };
    HUTCH_AUTO(hutch_process) process = NULL;
    int r = hutch_process_read(call->sandbox, id, &options, &process, err);
    if (r < 0 && (r != HUTCH_EDEADLINE || !wait_ms))
        return r;
    hutch__error_clear(err);
    const hutch_result *result = process ? process->result : NULL;
    struct hutch__buf *line = &reading.transcript.line;
    size_t unfinished = result ? 0 : hutch__text_unfinished(line->data, line->length);
    line->length -= unfinished;
    reading.offset -= HUTCH_MIN(unfinished, reading.offset);
    HUTCH_TRY(present(call, &reading.transcript, last_lines, result, err));
    if (!result)
        hutch__tool_say(call, "[Still running. For only what comes next, give offset %" PRIu64 "]",
                        reading.offset);
    return json_object_update_new(call->fields,
                                  json_pack("{sosI}", "pid", id_text(id), "nextOffset",
                                            (json_int_t)reading.offset)) < 0
               ? hutch__fail_memory(err)
               : 0;
}

static void note_process(void *list, const hutch_process *process)
{
    json_t *fields = json_pack("{so so sb}", "pid", id_text(process->id), "command",
                               hutch__json_text(process->command, strnlen(process->command, 200)),
                               "running", !process->result);
    if (process->result)
        json_object_set_new(fields, "exitCode",
                            json_integer(hutch_result_exit_code(process->result)));
    json_array_append_new(list, fields);
    if (json_array_size(list) > LISTED_MAX)
        json_array_remove(list, 0);
}

static int list_processes(struct hutch__tool_call *call, hutch_error **err)
{
    if (json_object_size(call->arguments))
        return hutch__fail(err, HUTCH_EINVALID,
                           "'pid' is missing; give it, or nothing at all to list the processes");
    json_auto_t *list = json_array();
    HUTCH_TRY(hutch_process_list(call->sandbox, note_process, list, call->options.cancel, err));
    size_t i;
    json_t *process;
    json_array_foreach(list, i, process) {
        HUTCH_AUTO_FREE char *command =
            hutch__text_printable(hutch__json_string(process, "command"));
        hutch__tool_say(call, "%s %s: %s", hutch__json_string(process, "pid"),
                        hutch__json_flag(process, "running") ? "running" : "ended",
                        command ? command : "");
    }
    if (!i || i == LISTED_MAX)
        hutch__tool_say(call, i ? "[These are the newest 100]" : "[No background processes]");
    call->fields = json_pack("{sO}", "processes", list);
    return 0;
}

static int get_process_output(struct hutch__tool_call *call, hutch_error **err)
{
    if (!json_object_get(call->arguments, "pid"))
        return list_processes(call, err);
    uint64_t wait_ms = hutch__json_flag(call->arguments, "wait") ? WAIT_MS : 0;
    HUTCH_TRY(read_timeout(call, &wait_ms, err));
    if (json_is_false(json_object_get(call->arguments, "wait")))
        wait_ms = 0;
    return show_process(call, wait_ms, hutch__field_number(call->arguments, "tail"), err);
}

const struct hutch__tool hutch__get_process_output = {
    { "get_process_output", "Read a background process",
      "Get the output of a background process, and whether it still runs. With no arguments, list "
      "the background processes.",
      .read_only = true, .idempotent = true },
    HUTCH_FIELDS(
        { "pid", HUTCH_FIELD_ID, false, "The process id that execute_command gave." }, TAIL,
        { "offset", HUTCH_FIELD_COUNT, false,
          "Skip this many bytes, as the last call suggested, to see only what is new." },
        { "wait", HUTCH_FIELD_SWITCH, false, "First wait for it to end, for at most 30 seconds." },
        { "timeout", HUTCH_FIELD_NUMBER, false,
          "Unless wait is false, wait for at most this many seconds; 0 is no limit. The process is "
          "not killed." }),
    HUTCH_FIELDS(OUTPUT_FIELDS, { "nextOffset", HUTCH_FIELD_COUNT },
                 { "processes", HUTCH_FIELD_ARRAY }),
    get_process_output,
};

static int kill_process(struct hutch__tool_call *call, hutch_error **err)
{
    bool was_running;
    HUTCH_TRY(hutch_process_kill(call->sandbox, hutch__field_number(call->arguments, "pid"), NULL,
                                 &was_running, call->options.cancel, err));
    HUTCH_TRY(show_process(call, 0, LINES_AFTER_KILL, err));
    if (!was_running)
        hutch__tool_say(call, "[It had already ended]");
    return json_object_set(call->fields, "wasRunning", json_boolean(was_running)) < 0
               ? hutch__fail_memory(err)
               : 0;
}

const struct hutch__tool hutch__kill_process = {
    { "kill_process", "Kill a background process",
      "Kill a background process with all its children, and get its last output.",
      .idempotent = true },
    HUTCH_FIELDS(PID),
    HUTCH_FIELDS(OUTPUT_FIELDS, { "nextOffset", HUTCH_FIELD_COUNT },
                 { "wasRunning", HUTCH_FIELD_SWITCH }),
    kill_process,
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
    bool mid_line = length && !closes && json_string_value(input)[length - 1] != '\n';
    hutch__tool_say(call, "Sent %zu bytes%s.%s", length, closes ? ", and closed its stdin" : "",
                    mid_line ? " They end in no newline, which most programs wait for." : "");
    call->fields = json_pack("{sIsb}", "bytes", (json_int_t)length, "closed", closes);
    return 0;
}

const struct hutch__tool hutch__send_input = {
    { "send_input", "Send input to a process",
      "Write to the stdin of a background process. get_process_output then shows its answer. "
      "Beyond 64 KB, this waits until the process reads.",
      .reaches_network = true },
    HUTCH_FIELDS(PID,
                 { "input", HUTCH_FIELD_STRING, false,
                   "Sent exactly as given, so end a line with a newline." },
                 { "close", HUTCH_FIELD_SWITCH, false,
                   "Close its stdin afterwards, so that it reads end of file." }),
    HUTCH_FIELDS({ "bytes", HUTCH_FIELD_COUNT }, { "closed", HUTCH_FIELD_SWITCH }),
    send_input,
};
