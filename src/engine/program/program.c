#include "engine/program/program.h"

#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/text.h"
#include "config/values.h"

enum {
    /* How much of a failed command's stdout is quoted, if it printed nothing on stderr. */
    QUOTED_OUTPUT_MAX = 1000,
    /* The size of a check's detail in the report of `hutch doctor`. */
    DETAIL_SIZE = 1024,
    /* How hutch waits for an image that another program is still storing. */
    UNFINISHED_IMAGE_WAIT_MS = 5000,
    UNFINISHED_IMAGE_PAUSE_MS = 100,
};

int hutch__engine_program_begin(const struct hutch__call *call, const char *verb,
                                struct hutch__words *words, hutch_error **err)
{
    const struct hutch__engine_program *program = call->engine->program;
    const char *name = call->spec->container_binary ? call->spec->container_binary : program->name;
    struct hutch__path path;
    if (!hutch__path_find_program(name, &path))
        return hutch__fail(
            err, HUTCH_EENGINE_UNAVAILABLE,
            "the program '%s' was not found; %s, or give its path with --container-binary", name,
            program->install_remedy);
    hutch__words_add(words, "%s", path.text);
    hutch__words_split(words, verb);
    if (program->add_global_flags)
        program->add_global_flags(words, call->spec);
    return 0;
}

/* kubectl starts each line of its own log with a severity and a date, as in "E0131 ". */
static bool is_log_line(const char *line)
{
    return strspn(line, "IWE") == 1 && strspn(line + 1, HUTCH_DIGITS) == 4 && line[5] == ' ';
}

/* Whether a line is something other than the error: a pointer to the help, a warning or a log. */
static bool is_noise(const char *line)
{
    static const char *const prefixes[] = { "See '", "Run '", "Usage:", "Warning: would" };
    for (size_t i = 0; i < HUTCH_COUNT(prefixes); i++)
        if (hutch__text_starts_with(line, prefixes[i]))
            return true;
    return is_log_line(line);
}

/* Apple's program starts each line of its progress with a step, as in "[1/2] ". The others are
 * Podman's. */
static bool is_progress(const char *line)
{
    static const char *const prefixes[] = { "[1/2] ",          "[2/2] ",
                                            "Trying to pull ", "Getting image source ",
                                            "Copying blob ",   "Copying config " };
    for (size_t i = 0; i < HUTCH_COUNT(prefixes); i++)
        if (hutch__text_starts_with(line, prefixes[i]))
            return true;
    return false;
}

/* Returns what follows the last line of progress. */
static const char *skip_progress(const char *text)
{
    const char *rest = text;
    while (*text) {
        bool is_skipped = is_progress(text);
        text += strcspn(text, "\r\n");
        text += strspn(text, "\r\n");
        if (is_skipped && *text)
            rest = text;
    }
    return rest;
}

/* Joins the lines of `text` that are not noise into one line. */
static void append_error_lines(struct hutch__buf *out, const char *text)
{
    text += strspn(text, "\r\n ");
    while (*text) {
        size_t length = strcspn(text, "\r\n");
        if (!is_noise(text))
            hutch__buf_printf(out, "%s%.*s", out->length ? " " : "", (int)length, text);
        text += length;
        text += strspn(text, "\r\n ");
    }
}

static int fail_with_message(const struct hutch__engine_program *program, const char *command_name,
                             const char *message, hutch_error **err)
{
    for (const struct hutch__known_error *known = program->known_errors; known->pattern; known++) {
        bool matches;
        HUTCH_TRY(hutch__pattern_match(known->pattern, message, &matches, err));
        if (!matches)
            continue;
        if (!known->remedy)
            return hutch__fail(err, known->code, "%s failed: %s", command_name, message);
        return hutch__fail(err, known->code, "%s failed: %s; %s", command_name, message,
                           known->remedy);
    }
    return hutch__fail(err, HUTCH_EENGINE_FAILED, "%s failed: %s", command_name, message);
}

/* Replaces the error of a command that exited with a failure by what that command printed. */
static int explain_failure(const struct hutch__engine_program *program,
                           const struct hutch__subprocess *process, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf message = { 0 };
    append_error_lines(&message, skip_progress(hutch__buf_text(process->errors)));
    if (!message.length && process->output) {
        char start[QUOTED_OUTPUT_MAX + 1];
        snprintf(start, sizeof(start), "%.*s", QUOTED_OUTPUT_MAX, hutch__buf_text(process->output));
        append_error_lines(&message, start);
    }
    if (message.failed)
        return hutch__fail_memory(err);
    if (!message.length)
        return HUTCH_EENGINE_FAILED;
    return fail_with_message(program, process->name, message.data, err);
}

/* Returns a command's name for error messages, such as "docker run" or "docker image inspect". The
 * caller frees it. */
static char *name_command(const char *const *argv)
{
    const char *program = strrchr(argv[0], '/') + 1;
    if (hutch__text_is_one_of(argv[1], "container", "image", "system", NULL))
        return hutch__text_format("%s %s %s", program, argv[1], argv[2]);
    return hutch__text_format("%s %s", program, argv[1]);
}

/* Podman 4 lists a new image before it has stored that image's manifest. Meanwhile it can neither
 * list the images nor inspect any other one, since it reads them all to find an image's parent. */
static bool has_met_unfinished_image(const struct hutch__subprocess *process)
{
    const char *const *argv = process->argv;
    bool only_reads = strcmp(argv[1], "images") == 0 ||
                      (strcmp(argv[1], "image") == 0 && strcmp(argv[2], "inspect") == 0);
    return only_reads && strstr(hutch__buf_text(process->errors), "locating item named");
}

static int run_when_images_are_whole(struct hutch__subprocess *process, hutch_error **err)
{
    uint64_t deadline_ms = hutch__now_ms() + UNFINISHED_IMAGE_WAIT_MS;
    for (;;) {
        int r = hutch__subprocess_run(process, err);
        if (r != HUTCH_EENGINE_FAILED || !has_met_unfinished_image(process) ||
            hutch__now_ms() >= deadline_ms)
            return r;
        hutch__error_clear(err);
        hutch__buf_clear(process->errors);
        if (process->output)
            hutch__buf_clear(process->output);
        HUTCH_TRY(hutch__cancel_sleep(process->cancel, UNFINISHED_IMAGE_PAUSE_MS, err));
    }
}

int hutch__engine_program_run(const struct hutch__call *call, const struct hutch__words *words,
                              struct hutch__subprocess process, hutch_error **err)
{
    const struct hutch__engine_program *program = call->engine->program;
    HUTCH_AUTO_FREE const char **argv = hutch__words_array(words);
    HUTCH_AUTO_FREE char *name = argv ? name_command(argv) : NULL;
    if (!name)
        return hutch__fail_memory(err);
    HUTCH_AUTO_BUF struct hutch__buf errors = { 0 };
    process.name = name;
    process.argv = argv;
    process.cancel = call->cancel;
    if (!process.timeout_ms)
        process.timeout_ms = call->timeout_ms;
    if (!process.errors)
        process.errors = &errors;
    int r = run_when_images_are_whole(&process, err);
    if (r == HUTCH_EDEADLINE && err)
        return hutch__fail(err, r, "%s. %s", hutch_error_message(*err), program->timeout_remedy);
    return r == HUTCH_EENGINE_FAILED ? explain_failure(program, &process, err) : r;
}

int hutch__engine_program_finish(const struct hutch__call *call, struct hutch__child *child,
                                 const char *name, struct hutch__buf *output, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf errors = { 0 };
    struct hutch__subprocess process = { .name = name,
                                         .timeout_ms = call->timeout_ms,
                                         .cancel = call->cancel,
                                         .output = output,
                                         .errors = &errors };
    int r = hutch__subprocess_finish(child, &process, err);
    return r == HUTCH_EENGINE_FAILED ? explain_failure(call->engine->program, &process, err) : r;
}

int hutch__engine_program_call(const struct hutch__call *call, const char *verb,
                               const char *operand, struct hutch__buf *output, hutch_error **err)
{
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, verb, &words, err));
    if (operand) {
        hutch__words_add(&words, "--");
        hutch__words_add(&words, "%s", operand);
    }
    return hutch__engine_program_run(call, &words, (struct hutch__subprocess){ .output = output },
                                     err);
}

int hutch__engine_program_start(struct hutch__words *words, const char *const *argv,
                                struct hutch__child *out, hutch_error **err)
{
    for (; *argv; argv++)
        hutch__words_add(words, "%s", *argv);
    HUTCH_AUTO_FREE const char **array = hutch__words_array(words);
    if (!array)
        return hutch__fail_memory(err);
    return hutch__child_start(out, &(struct hutch__launch){ .argv = array, .interactive = true },
                              err);
}

void hutch__engine_program_check(const struct hutch__call *call, const char *check_name,
                                 const char *verb, hutch_check_fn visit)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    int r = hutch__engine_program_call(call, verb, NULL, &output, &error);
    const char *printed = hutch__buf_text(&output);
    char line[DETAIL_SIZE];
    snprintf(line, sizeof(line), "%.*s", (int)strcspn(printed, "\n"), printed);

    hutch_check check = { .name = check_name, .detail = line, .passed = r == 0, .required = true };
    if (r < 0) {
        check.detail = hutch_error_message(error);
    } else if (strstr(line, " version 0.")) {
        /* hutch supports no program before its version 1.0, which matters for Apple's. */
        size_t length = strlen(line);
        snprintf(line + length, sizeof(line) - length, " is too old; %s",
                 call->engine->program->install_remedy);
        check.passed = false;
    } else if (!strpbrk(line, HUTCH_DIGITS)) {
        check.detail = "answers";
    }
    visit(call->user_data, &check);
}

int hutch__engine_program_check_image(const struct hutch__call *call, const char *reference,
                                      hutch_error **err)
{
    if (strcmp(reference, HUTCH_HOST_IMAGE) != 0 && !hutch__image_local_path(reference))
        return 0;
    return hutch__engine_refuse(call, err, "image",
                                "only the embedded engine takes `host` and images in local files; "
                                "name an image that this engine has or can pull");
}

int hutch__ignore_error(int harmless_code, int code, hutch_error **err)
{
    if (code != harmless_code)
        return code;
    hutch__error_clear(err);
    return 0;
}
