/* The tools that read, feed and kill a background process. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "workspace/commands/answer.h"
#include "workspace/commands/waiting.h"

enum {
    LINES_AFTER_KILL = 30,
    LISTED_MAX = 100,
    LISTED_COMMAND_BYTES = 200,
};

#define PID_HELP "As execute_command gave it; not a pid that ps shows."
#define WAIT_FOR                                                                                   \
    HUTCH_OPTIONAL("wait_for", TEXT,                                                               \
                   "Wait until new output has this plain text. | separates alternatives, and "     \
                   "lower case matches any case.")

static void begin_reading(struct hutch__reading *reading, struct hutch__tool_call *call)
{
    struct hutch__process_record record =
        hutch__records_get(&call->workspace->records, hutch__field_number(call->arguments, "pid"));
    hutch__reading_init(reading, call, &record);
}

static int answer(struct hutch__reading *reading, hutch_error **err)
{
    reading->record.is_new = false;
    HUTCH_TRY(hutch__answer_about_process(reading, err));
    if (reading->ended)
        return 0;
    if (hutch__wait_limit(reading->call, 1))
        hutch__tool_print(reading->call, "[Still running]");
    else
        hutch__tool_print(
            reading->call,
            "[Still running. One call waits for at most %.0f s, so call again to wait longer]",
            (double)reading->call->options.answer_within_ms / 1000);
    return 0;
}

/* Linux's own pids are small numbers, and these tools' are times in milliseconds. */
static int explain_unknown_pid(const struct hutch__tool_call *call, int code, hutch_error **err)
{
    enum { LINUX_PID_MAX = 1 << 22 };
    uint64_t id = hutch__field_number(call->arguments, "pid");
    if (code != HUTCH_ENOT_FOUND || id > LINUX_PID_MAX)
        return code;
    return hutch__fail(err, code,
                       "%" PRIu64 " is not a pid that execute_command gave, which "
                       "get_process_output lists if it gets no arguments; for a pid that ps or $! "
                       "showed, run a command such as kill",
                       id);
}

/* ---- get_process_output ---- */

static void add_process(void *user_data, const hutch_process *process)
{
    json_t **list = user_data;
    json_t *fields = json_pack(
        "{so so sb}", "pid", hutch__pid_json(process->id), "command",
        hutch__json_text(process->command, strnlen(process->command, LISTED_COMMAND_BYTES)),
        "running", !process->result);
    if (process->result)
        hutch__json_merge(&fields,
                          json_pack("{si}", "exitCode", hutch_result_exit_code(process->result)));
    hutch__json_append(list, fields);
    if (json_array_size(*list) > LISTED_MAX)
        json_array_remove(*list, 0);
}

/* A model that must give every parameter gives 0 and false for those that it does not mean. */
static bool has_meaningful_argument(const struct hutch__tool_call *call)
{
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)call->arguments, name, value) {
        if (json_is_string(value) || json_is_true(value) || json_number_value(value) > 0)
            return true;
    }
    return false;
}

static int list_processes(struct hutch__tool_call *call, hutch_error **err)
{
    if (has_meaningful_argument(call))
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
        const char *pid = hutch__json_string(process, "pid");
        const json_t *exit_code = json_object_get(process, "exitCode");
        if (exit_code)
            hutch__tool_print(call, "%s exited with %d: %.240s", pid,
                              (int)json_integer_value(exit_code), command);
        else
            hutch__tool_print(call, "%s running: %.240s", pid, command);
    }
    if (json_array_size(list) == 0)
        hutch__tool_print(call, "[No background processes]");
    else if (json_array_size(list) == LISTED_MAX)
        hutch__tool_print(call, "[These are the newest 100]");
    call->fields = json_pack("{sO}", "processes", list);
    return 0;
}

/* Chooses which part of the output is read, and which of its lines are shown. */
static int select_output(struct hutch__reading *reading, hutch_error **err)
{
    const json_t *arguments = reading->call->arguments;
    struct hutch__transcript *transcript = &reading->transcript;
    uint64_t length = hutch__field_number(arguments, "length");
    transcript->last_lines = hutch__field_number(arguments, "tail");
    if (length && transcript->last_lines)
        return hutch__fail_parameter(err, "give either 'tail' or 'length'");
    HUTCH_TRY(hutch__phrases_parse(&transcript->filter, "filter",
                                   hutch__json_string(arguments, "filter"), err));
    /* The text that a model waits for just after a start may have come with that start. Later on,
     * only new output counts, so that it can wait for the next "compiled". */
    bool is_waiting = reading->awaited.phrases.count;
    bool looks_back =
        is_waiting ? reading->record.is_new : transcript->last_lines || transcript->filter.count;
    if (json_object_get(arguments, "offset"))
        hutch__reading_seek(reading, hutch__field_number(arguments, "offset"));
    else if (looks_back)
        hutch__reading_seek(reading, 0);
    if (length)
        transcript->page_end = reading->first_offset + length;
    return 0;
}

static int read_process(struct hutch__tool_call *call, hutch_error **err)
{
    HUTCH_AUTO_READING reading = { 0 };
    begin_reading(&reading, call);
    HUTCH_TRY(hutch__wait_for_argument(call, &reading, err));
    HUTCH_TRY(select_output(&reading, err));
    const json_t *wait = json_object_get(call->arguments, "wait");
    bool waits_for_text = reading.awaited.phrases.count;
    struct hutch__wait_rule rule = { 0 };
    if (json_is_true(wait) || waits_for_text)
        rule.max_ms = HUTCH_DEFAULT_WAIT_MS;
    if (!json_is_false(wait) || waits_for_text)
        HUTCH_TRY(hutch__timeout_argument(call, &rule.max_ms, err));
    HUTCH_TRY(hutch__wait(&reading, rule, err));
    return answer(&reading, err);
}

static int get_process_output(struct hutch__tool_call *call, hutch_error **err)
{
    if (!json_object_get(call->arguments, "pid"))
        return list_processes(call, err);
    return explain_unknown_pid(call, read_process(call, err), err);
}

static const struct hutch__tool get_process_output_tool = {
    .public = { .name = "get_process_output",
                .title = "Read a background process",
                .description = "Get the output of a process that you have not seen yet, and "
                               "whether it still runs. With no arguments, list the processes.",
                .read_only = true },
    .input = HUTCH_FIELDS(
        HUTCH_OPTIONAL("pid", ID, PID_HELP),
        HUTCH_OPTIONAL("wait", BOOLEAN, "First wait for it to end."), WAIT_FOR,
        HUTCH_OPTIONAL("timeout", NUMBER,
                       "The longest wait in seconds; by default 30, and 0 is no limit. The process "
                       "is not killed."),
        HUTCH_OPTIONAL("tail", COUNT, "Show this many of the last lines, seen or not."),
        HUTCH_OPTIONAL(
            "filter", TEXT,
            "Show all lines with this text, written as for wait_for, each after its offset."),
        HUTCH_OPTIONAL("offset", COUNT, "Begin at this byte of the output."),
        HUTCH_OPTIONAL("length", COUNT, "Show about this many bytes from there, with no gap.")),
    .output =
        HUTCH_FIELDS(HUTCH_INCLUDE(hutch__output_fields), HUTCH_OPTIONAL("processes", ARRAY, NULL)),
    .run = get_process_output,
};

/* ---- kill_process ---- */

static int signal_process(struct hutch__tool_call *call, hutch_error **err)
{
    HUTCH_AUTO_READING reading = { .transcript.last_lines = LINES_AFTER_KILL };
    begin_reading(&reading, call);
    bool was_running;
    HUTCH_TRY(hutch_process_kill(call->sandbox, reading.record.id,
                                 hutch__json_string(call->arguments, "signal"), &was_running,
                                 call->options.cancel, err));
    HUTCH_TRY(hutch__wait(&reading, hutch__wait_for_answer(&reading, false), err));
    HUTCH_TRY(answer(&reading, err));
    if (!was_running)
        hutch__tool_print(call, "[It had already ended]");
    if (json_object_set(call->fields, "wasRunning", json_boolean(was_running)) < 0)
        return hutch__fail_memory(err);
    return 0;
}

static int kill_process(struct hutch__tool_call *call, hutch_error **err)
{
    return explain_unknown_pid(call, signal_process(call, err), err);
}

static const struct hutch__tool kill_process_tool = {
    .public = { .name = "kill_process",
                .title = "Kill a background process",
                .description =
                    "Kill or signal a process with all its children, and get its last output." },
    .input = HUTCH_FIELDS(HUTCH_REQUIRED("pid", ID, PID_HELP),
                          HUTCH_OPTIONAL("signal", TEXT, "Such as INT or TERM. By default KILL.")),
    .output = HUTCH_FIELDS(HUTCH_INCLUDE(hutch__output_fields),
                           HUTCH_OPTIONAL("wasRunning", BOOLEAN, NULL)),
    .run = kill_process,
};

/* ---- send_input ---- */

struct input {
    struct hutch__buf bytes;
    bool closes;
    bool has_terminal;
    hutch_process *process; /* as it was before the input */
};

static void input_clear(struct input *input)
{
    hutch__buf_clear(&input->bytes);
    hutch_process_free(input->process);
}

/* The Enter key sends a carriage return, and some prompts take nothing else. A terminal turns it
 * back into a newline for a program that reads lines. */
static void type_on_terminal(struct input *input, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        bool follows_return = i > 0 && text[i - 1] == '\r';
        if (text[i] != '\n')
            hutch__buf_append(&input->bytes, &text[i], 1);
        else if (!follows_return)
            hutch__buf_append(&input->bytes, "\r", 1);
    }
}

static int read_input(const struct hutch__tool_call *call, struct input *input, hutch_error **err)
{
    const json_t *text = json_object_get(call->arguments, "input");
    input->closes = hutch__json_flag(call->arguments, "close");
    if (!text && !input->closes)
        return hutch__fail(err, HUTCH_EINVALID,
                           "there is nothing to do; give 'input', 'close' or both");
    HUTCH_TRY(hutch_process_get(call->sandbox, hutch__field_number(call->arguments, "pid"), 0,
                                &input->process, call->options.cancel, err));
    input->has_terminal = input->process->has_terminal;
    if (input->has_terminal)
        type_on_terminal(input, json_string_value(text), json_string_length(text));
    else if (text)
        hutch__buf_append(&input->bytes, json_string_value(text), json_string_length(text));
    return input->bytes.failed ? hutch__fail_memory(err) : 0;
}

static int explain_closed_input(struct hutch__reading *reading, hutch_error **err)
{
    hutch__error_clear(err);
    bool is_command = reading->record.is_unfinished_command;
    HUTCH_TRY(hutch__reading_follow(reading, 0, err));
    HUTCH_TRY(answer(reading, err));
    if (reading->ended)
        return hutch__fail(err, HUTCH_ECLOSED,
                           "the process had already ended, so it did not take the input");
    if (is_command)
        return hutch__fail(err, HUTCH_ECLOSED,
                           "a command in the foreground has an empty stdin; kill it, and start it "
                           "with background or terminal");
    return hutch__fail(err, HUTCH_ECLOSED, "the process's stdin is closed, so it takes no input");
}

static void add_advice(const struct hutch__reading *reading, const struct input *input,
                       bool was_answered)
{
    struct hutch__tool_call *call = reading->call;
    const struct hutch__buf *bytes = &input->bytes;
    if (input->closes || !bytes->length)
        return;
    if ((unsigned char)bytes->data[bytes->length - 1] >= ' ')
        hutch__tool_print(call, "[The input ends in no newline, which most programs wait for]");
    else if (input->has_terminal && reading->transcript.tail.length && !reading->awaited.is_found &&
             hutch__text_ends_with(reading->transcript.tail.data, "\n"))
        hutch__tool_print(call, "[It shows no prompt yet, so it may be busy; get_process_output "
                                "with wait_for gives the rest]");
    else if (!was_answered && !input->has_terminal)
        hutch__tool_print(call, "[The input was sent. A REPL or a debugger answers only if it was "
                                "started with terminal]");
}

static int write_and_answer(struct hutch__reading *reading, const struct input *input,
                            struct hutch__wait_rule rule, hutch_error **err)
{
    const struct hutch__tool_call *call = reading->call;
    int r = hutch_process_write(call->sandbox, reading->record.id, input->bytes.data,
                                input->bytes.length, input->closes ? HUTCH_WRITE_CLOSE : 0,
                                call->options.cancel, err);
    if (r == HUTCH_ECLOSED)
        return explain_closed_input(reading, err);
    HUTCH_TRY(r);
    HUTCH_TRY(hutch__wait(reading, rule, err));
    return answer(reading, err);
}

static int feed_process(struct hutch__tool_call *call, hutch_error **err)
{
    HUTCH_CLEANUP(input_clear) struct input input = { 0 };
    HUTCH_AUTO_READING reading = { 0 };
    begin_reading(&reading, call);
    HUTCH_TRY(read_input(call, &input, err));
    /* Earlier output that the model has not seen is shown too, but is no answer to this input. */
    HUTCH_TRY(hutch__reading_follow(&reading, 0, err));
    hutch__reading_flush(&reading, !reading.ended);
    uint64_t offset_before = reading.stdout_lines.offset;
    HUTCH_TRY(hutch__wait_for_argument(call, &reading, err));
    if (input.has_terminal)
        hutch__awaited_expect_echo(&reading.awaited, hutch__buf_text(&input.bytes));
    struct hutch__wait_rule rule = hutch__wait_for_answer(&reading, input.has_terminal);
    HUTCH_TRY(hutch__wait_as_long_as_asked(call, input.has_terminal, &rule, err));

    /* The input may be a password, so the step is named after the process. */
    bool is_in_step = !reading.ended && hutch_review_begin_step(call->sandbox);
    int r = write_and_answer(&reading, &input, rule, err);
    if (is_in_step)
        hutch__tool_end_step(call, "send_input to", input.process->command);
    HUTCH_TRY(r);
    if (!reading.ended)
        add_advice(&reading, &input, reading.stdout_lines.offset > offset_before);
    json_t *sent =
        json_pack("{sIsb}", "bytes", (json_int_t)input.bytes.length, "closed", input.closes);
    return json_object_update_new(call->fields, sent) < 0 ? hutch__fail_memory(err) : 0;
}

static int send_input(struct hutch__tool_call *call, hutch_error **err)
{
    return explain_unknown_pid(call, feed_process(call, err), err);
}

static const struct hutch__tool send_input_tool = {
    .public = { .name = "send_input",
                .title = "Send input to a process",
                .description = "Write to the stdin of a background process, and get the output "
                               "that follows, up to its next prompt or pause.",
                .reaches_network = true },
    .input = HUTCH_FIELDS(
        HUTCH_REQUIRED("pid", ID, PID_HELP),
        HUTCH_OPTIONAL("input", STRING,
                       "End each line with a newline. On a terminal, U+0003 is Ctrl-C."),
        HUTCH_OPTIONAL("close", BOOLEAN, "Then close its stdin, or type Ctrl-D."), WAIT_FOR,
        HUTCH_OPTIONAL("timeout", NUMBER, "Wait up to this many seconds for a slow answer.")),
    .output =
        HUTCH_FIELDS(HUTCH_INCLUDE(hutch__output_fields), HUTCH_OPTIONAL("bytes", COUNT, NULL),
                     HUTCH_OPTIONAL("closed", BOOLEAN, NULL)),
    .run = send_input,
};

const struct hutch__tool *const hutch__process_tools[] = {
    &get_process_output_tool,
    &kill_process_tool,
    &send_input_tool,
    NULL,
};
