#include "workspace/commands/reading.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "workspace/commands/shell_script.h"

enum {
    PROGRESS_EVERY_MS = 250,
    PROGRESS_BYTES = 200,
};

HUTCH_DEFINE_AUTO(hutch_process)

static void add_line(void *context, const struct hutch__output_line *line)
{
    struct hutch__reading *reading = context;
    hutch__transcript_add(&reading->transcript, line);
    hutch__awaited_add(&reading->awaited, line);
}

/* The offsets that a model gives and gets are those of stdout, so a page has no place for stderr.
 */
static void add_stderr_line(void *context, const struct hutch__output_line *line)
{
    struct hutch__reading *reading = context;
    struct hutch__output_line placed = *line;
    placed.start = reading->stdout_lines.offset;
    placed.end = placed.start;
    if (!reading->transcript.page_end)
        add_line(reading, &placed);
}

void hutch__reading_init(struct hutch__reading *reading, struct hutch__tool_call *call,
                         const struct hutch__process_record *record)
{
    reading->call = call;
    reading->record = *record;
    reading->first_offset = record->seen_stdout;
    reading->stdout_lines = (struct hutch__lines){ .on_line = add_line,
                                                   .context = reading,
                                                   .offset = record->seen_stdout };
    reading->stderr_lines = (struct hutch__lines){ .on_line = add_stderr_line,
                                                   .context = reading,
                                                   .offset = record->seen_stderr };
}

void hutch__reading_seek(struct hutch__reading *reading, uint64_t offset)
{
    reading->first_offset = offset;
    reading->stdout_lines.offset = offset;
    if (offset == 0)
        reading->stderr_lines.offset = 0;
}

void hutch__reading_clear(struct hutch__reading *reading)
{
    hutch__transcript_clear(&reading->transcript);
    hutch__awaited_clear(&reading->awaited);
    hutch__lines_clear(&reading->stdout_lines);
    hutch__lines_clear(&reading->stderr_lines);
    hutch__buf_clear(&reading->report);
    hutch_process_free(reading->ended);
}

static void report_progress(struct hutch__reading *reading)
{
    const hutch_tool_options *options = &reading->call->options;
    if (!options->on_progress || hutch__now_ms() - reading->progress_at_ms < PROGRESS_EVERY_MS)
        return;
    const struct hutch__buf *source = &reading->stdout_lines.unfinished;
    if (!source->length)
        source = &reading->transcript.tail;
    size_t end = source->length;
    while (end && source->data[end - 1] == '\n')
        end--;
    size_t start = end;
    while (start && source->data[start - 1] != '\n')
        start--;
    HUTCH_AUTO_BUF struct hutch__buf line = { 0 };
    hutch__text_append_utf8(&line, hutch__buf_text(source) + start,
                            HUTCH_MIN(end - start, PROGRESS_BYTES));
    if (!line.length)
        return;
    reading->progress_at_ms = hutch__now_ms();
    options->on_progress(options->user_data, line.data);
}

/* All of stderr from the start of a shell's report on belongs to that report. */
static void add_stderr(struct hutch__reading *reading, const char *bytes, size_t length)
{
    const char *report = reading->report_bytes ? bytes : hutch__shell_report_find(bytes, length);
    size_t text_length = report ? (size_t)(report - bytes) : length;
    hutch__lines_add(&reading->stderr_lines, bytes, text_length);
    if (!report)
        return;
    size_t room = HUTCH_SHELL_REPORT_MAX - reading->report.length;
    hutch__buf_append(&reading->report, report, HUTCH_MIN(length - text_length, room));
    reading->report_bytes += length - text_length;
}

void hutch__reading_add_output(void *user_data, hutch_stream stream, const void *bytes,
                               size_t length)
{
    struct hutch__reading *reading = user_data;
    if (stream == HUTCH_STDERR) {
        add_stderr(reading, bytes, length);
        return;
    }
    hutch__lines_add(&reading->stdout_lines, bytes, length);
    report_progress(reading);
}

static void skip_dropped_output(void *user_data, hutch_stream stream, uint64_t length)
{
    struct hutch__reading *reading = user_data;
    uint64_t start = reading->stdout_lines.offset;
    hutch__lines_skip(stream == HUTCH_STDOUT ? &reading->stdout_lines : &reading->stderr_lines,
                      length);
    if (stream == HUTCH_STDOUT)
        hutch__transcript_add_gap(&reading->transcript, start, length);
}

static int read_once(struct hutch__reading *reading, uint64_t wait_ms, hutch_process **out,
                     hutch_error **err)
{
    hutch_read_options options = {
        .size = sizeof(options),
        .flags = wait_ms ? HUTCH_READ_FOLLOW : 0,
        .stdout_offset = reading->stdout_lines.offset,
        .stderr_offset = reading->stderr_lines.offset + reading->report_bytes,
        .timeout_ms = wait_ms,
        .cancel = reading->call->options.cancel,
        .on_output = hutch__reading_add_output,
        .on_missed = skip_dropped_output,
        .user_data = reading,
    };
    return hutch_process_read(reading->call->sandbox, reading->record.id, &options, out, err);
}

int hutch__reading_follow(struct hutch__reading *reading, uint64_t wait_ms, hutch_error **err)
{
    if (reading->ended)
        return 0;
    if (wait_ms) {
        uint64_t began_ms = hutch__now_ms();
        int r = read_once(reading, wait_ms, &reading->ended, err);
        /* A deadline that comes early is not ours, but that of a guest that stopped answering. */
        if (r != HUTCH_EDEADLINE || hutch__now_ms() - began_ms < wait_ms)
            return r;
        hutch__error_clear(err);
    }
    /* On a slow link, a short wait can be over before any output has arrived, so a read without a
     * time limit follows it. */
    HUTCH_AUTO(hutch_process) process = NULL;
    HUTCH_TRY(read_once(reading, 0, &process, err));
    /* The process may have ended during that read, and written more first. */
    return process->result ? read_once(reading, HUTCH_NO_TIMEOUT, &reading->ended, err) : 0;
}

void hutch__reading_flush(struct hutch__reading *reading, bool more_may_come)
{
    hutch__lines_finish(&reading->stderr_lines, more_may_come && !reading->report_bytes);
    hutch__lines_finish(&reading->stdout_lines, more_may_come);
    if (reading->stdout_lines.unfinished.failed || reading->stderr_lines.unfinished.failed ||
        reading->report.failed)
        reading->transcript.tail.failed = true;
}
