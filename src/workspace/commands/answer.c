#include "workspace/commands/answer.h"

#include <inttypes.h>
#include <string.h>

#include "base/cancel.h"
#include "base/json/result_fields.h"
#include "workspace/commands/shell.h"

const struct hutch__field hutch__output_fields[] = {
    HUTCH_OPTIONAL("pid", ID, NULL),
    HUTCH_OPTIONAL("running", BOOLEAN, NULL),
    HUTCH_OPTIONAL("output", STRING, NULL),
    HUTCH_OPTIONAL("omittedBytes", COUNT, NULL),
    HUTCH_OPTIONAL("nextOffset", COUNT, NULL),
    HUTCH_INCLUDE_OPTIONAL(hutch__ending_detail_fields),
    { 0 },
};

json_t *hutch__pid_json(uint64_t id)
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
        hutch__tool_print(call, "[It exited after it was signalled; exit code %d]", code);
    else
        hutch__tool_print(call, "[Exit code %d]", code);
}

static const char *explain_no_output(const struct hutch__reading *reading, bool has_ended)
{
    const char *filter = hutch__json_string(reading->call->arguments, "filter");
    if (filter && strpbrk(filter, "*+?^$[(\\"))
        return "[No line has that text. A filter is plain text, and not a regular expression]";
    if (filter)
        return has_ended ? "[No line has that text]" : "[No line has that text yet]";
    if (reading->first_offset)
        return "[No new output; offset 0 shows the earlier output again]";
    return has_ended ? "[No output]" : "[No output yet]";
}

static int add_ending(struct hutch__reading *reading, const hutch_result *result, hutch_error **err)
{
    struct hutch__tool_call *call = reading->call;
    print_ending(call, result);
    if (reading->record.is_unfinished_command)
        HUTCH_TRY(hutch__shell_update(call, &reading->report, result, err));
    json_t *ending = hutch__result_ending_details(result);
    /* `signal` would be null, and a tool leaves a field out instead of making it null. */
    if (!hutch_result_signal(result))
        json_object_del(ending, "signal");
    return json_object_update_new(call->fields, ending) < 0 ? hutch__fail_memory(err) : 0;
}

int hutch__answer_with_output(struct hutch__reading *reading, const hutch_result *result,
                              hutch_error **err)
{
    struct hutch__tool_call *call = reading->call;
    /* The answer to a cancelled call reaches nobody, so it must change nothing. */
    HUTCH_TRY(hutch__cancel_check(call->options.cancel, err));
    hutch__reading_flush(reading, !result);
    uint64_t omitted =
        hutch__transcript_write(&reading->transcript, reading->record.id, &call->text);
    call->fields =
        json_pack("{so sI sb}", "output", hutch__json_text(call->text.data, call->text.length),
                  "omittedBytes", (json_int_t)omitted, "running", !result);
    if (!call->fields)
        return hutch__fail_memory(err);
    if (!call->text.length)
        hutch__tool_print(call, "%s", explain_no_output(reading, result));
    if (reading->awaited.phrases.count && !reading->awaited.is_found)
        hutch__tool_print(call, "[The text of wait_for has not appeared]");
    return result ? add_ending(reading, result, err) : 0;
}

/* Returns the offset at which a reader goes on after this answer. */
static uint64_t next_offset(const struct hutch__reading *reading)
{
    const struct hutch__transcript *transcript = &reading->transcript;
    if (transcript->page_end && transcript->head.length < transcript->total_bytes)
        return transcript->head_end;
    return reading->stdout_lines.offset;
}

/* Output that a filter or an offset has passed over is still unseen. */
static void mark_as_seen(struct hutch__reading *reading)
{
    struct hutch__process_record *record = &reading->record;
    if (reading->transcript.filter.count || reading->first_offset > record->seen_stdout)
        return;
    if (next_offset(reading) > record->seen_stdout)
        record->seen_stdout = next_offset(reading);
    if (!reading->transcript.page_end)
        record->seen_stderr = reading->stderr_lines.offset;
}

int hutch__answer_about_process(struct hutch__reading *reading, hutch_error **err)
{
    struct hutch__tool_call *call = reading->call;
    struct hutch__process_record *record = &reading->record;
    const hutch_process *ended = reading->ended;
    HUTCH_TRY(hutch__answer_with_output(reading, ended ? ended->result : NULL, err));
    bool command_has_ended = ended && record->is_unfinished_command;
    if (ended)
        record->is_unfinished_command = false;
    mark_as_seen(reading);
    HUTCH_TRY(hutch__records_put(&call->workspace->records, record, err));
    if (command_has_ended)
        hutch__records_keep_command(&call->workspace->records, call->sandbox, record->id,
                                    ended->total_bytes[HUTCH_STDOUT]);
    json_t *position = json_pack("{sosI}", "pid", hutch__pid_json(record->id), "nextOffset",
                                 (json_int_t)next_offset(reading));
    return json_object_update_new(call->fields, position) < 0 ? hutch__fail_memory(err) : 0;
}
