/* One pull by an engine's program: its progress, its retries and its error. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "engine/program/driver/images.h"
#include "engine/pull_failure.h"

enum {
    PROGRESS_LINE_SIZE = 201,
    LOGIN_COMMAND_SIZE = 64,
};

struct pull {
    const struct hutch__call *call;
    const char *reference;
    const char *flag;
    /* What the latest attempt has printed. */
    struct hutch__buf output;
    struct hutch__buf errors;
    char last_progress[PROGRESS_LINE_SIZE]; /* the previous line, without its clock */
};

static void pull_clear(struct pull *pull)
{
    hutch__buf_clear(&pull->output);
    hutch__buf_clear(&pull->errors);
}

static void copy_last_line(const struct hutch__buf *printed, char out[PROGRESS_LINE_SIZE])
{
    const char *start = hutch__buf_text(printed);
    const char *end = start + printed->length;
    while (end > start && end[-1] == '\n')
        end--;
    const char *line = end;
    while (line > start && line[-1] != '\n')
        line--;
    snprintf(out, PROGRESS_LINE_SIZE, "%.*s", (int)(end - line), line);
}

static void cut_at_last(char *line, const char *separator)
{
    char *last = NULL;
    for (char *found = strstr(line, separator); found; found = strstr(found + 1, separator))
        last = found;
    if (last)
        *last = '\0';
}

/* Apple's program prints a line every second, such as "[1/2] Fetching image 45% (3 of 5 blobs,
 * 12.3/50.0 MB, 1.2 MB/s) [1m 5s]". The speed and the time change even if nothing arrives. */
static void remove_clock(char *line)
{
    if (hutch__text_ends_with(line, "s]"))
        cut_at_last(line, " [");
    if (hutch__text_ends_with(line, "/s)"))
        cut_at_last(line, ", ");
}

/* Shows the program's last line as progress. It returns whether the pull has advanced, in which
 * case its timeout starts again. */
static bool report_progress(void *context)
{
    struct pull *pull = context;
    char line[PROGRESS_LINE_SIZE] = "";
    copy_last_line(pull->errors.length ? &pull->errors : &pull->output, line);
    HUTCH_AUTO_BUF struct hutch__buf step = { 0 };
    hutch__buf_printf(&step, "pulling %s%s%s", pull->reference, *line ? ": " : "", line);
    if (!step.failed)
        hutch__call_progress(pull->call, step.data, 0);

    remove_clock(line);
    bool has_advanced = strcmp(line, pull->last_progress) != 0;
    memcpy(pull->last_progress, line, sizeof(line));
    return has_advanced;
}

static int fail_stalled(uint64_t timeout_ms, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf duration = { 0 };
    hutch__text_append_duration(&duration, timeout_ms);
    return hutch__fail(err, HUTCH_EDEADLINE,
                       "the pull showed no progress for %s and was ended; try again, and on a slow "
                       "connection raise HUTCH_ENGINE_TIMEOUT",
                       hutch__buf_text(&duration));
}

static int attempt_pull(void *context, hutch_error **err)
{
    struct pull *pull = context;
    const struct hutch__call *call = pull->call;
    const struct hutch__dialect *dialect = call->engine->dialect;
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, dialect->pull, &words, err));
    dialect->add_pull_flags(&words, call->spec);
    if (pull->flag)
        hutch__words_add(&words, "%s", pull->flag);
    hutch__words_add(&words, "--");
    hutch__words_add(&words, "%s", pull->reference);

    pull_clear(pull);
    /* This limits the time without progress. Docker and Podman print nothing while they download a
     * large layer. */
    struct hutch__subprocess process = { .timeout_ms = call->timeout_ms * HUTCH_SLOW_STEP_FACTOR,
                                         .output = &pull->output,
                                         .errors = &pull->errors,
                                         .tick = report_progress,
                                         .context = pull };
    report_progress(pull);
    int r = hutch__engine_program_run(call, &words, process, err);
    return r == HUTCH_EDEADLINE ? fail_stalled(process.timeout_ms, err) : r;
}

int hutch__driver_run_pull(const struct hutch__call *call, const char *reference, const char *flag,
                           hutch_error **err)
{
    const struct hutch__engine_program *program = call->engine->program;
    char default_login_command[LOGIN_COMMAND_SIZE];
    snprintf(default_login_command, sizeof(default_login_command), "%s login", program->name);
    HUTCH_CLEANUP(pull_clear)
    struct pull pull = { .call = call, .reference = reference, .flag = flag };
    struct hutch__pull_attempt attempt = {
        .run = attempt_pull,
        .context = &pull,
        .reference = reference,
        .login_command = program->images ? program->images->login_command : default_login_command,
    };
    int r = hutch__pull_with_retries(call, &attempt, err);
    if (r == HUTCH_EENGINE_FAILED || r == HUTCH_EIMAGE)
        return hutch__wrap(err, HUTCH_EIMAGE, "cannot get image '%s'", reference);
    if (r == HUTCH_EDEADLINE)
        return hutch__wrap(err, r, "cannot get image '%s'", reference);
    return r;
}
