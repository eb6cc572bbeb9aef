/* The driver's operations on images. */
#include <stdio.h>
#include <string.h>

#include "engine/program/driver/driver.h"
#include "engine/program/driver/inspect.h"

enum {
    /* How long a pull may stay silent, as a multiple of the call's timeout. The programs print
     * nothing while they download a large layer. */
    PULL_TIMEOUT_FACTOR = 120,
    PROGRESS_LINE_MAX = 200,
};

/* A pull that is under way. */
struct pull {
    const struct hutch__call *call;
    const char *reference;
    struct hutch__buf output;
    struct hutch__buf errors;
    char last_line[PROGRESS_LINE_MAX + 1]; /* what the previous progress report showed */
};

static void pull_clear(struct pull *pull)
{
    hutch__buf_clear(&pull->output);
    hutch__buf_clear(&pull->errors);
}

static void copy_last_line(const struct hutch__buf *printed, char out[PROGRESS_LINE_MAX + 1])
{
    const char *start = hutch__buf_text(printed);
    const char *end = start + printed->length;
    while (end > start && end[-1] == '\n')
        end--;
    const char *line = end;
    while (line > start && line[-1] != '\n')
        line--;
    snprintf(out, PROGRESS_LINE_MAX + 1, "%.*s", (int)(end - line), line);
}

/* Shows the program's last line as progress. It returns whether that line has changed, in which
 * case the pull's timeout starts again. */
static bool report_progress(void *context)
{
    struct pull *pull = context;
    char line[PROGRESS_LINE_MAX + 1] = "";
    copy_last_line(pull->errors.length ? &pull->errors : &pull->output, line);
    bool has_changed = strcmp(line, pull->last_line) != 0;
    memcpy(pull->last_line, line, sizeof(line));

    HUTCH_AUTO_BUF struct hutch__buf step = { 0 };
    hutch__buf_printf(&step, "pulling %s%s%s", pull->reference, *line ? ": " : "", line);
    if (!step.failed)
        hutch__call_progress(pull->call, step.data, 0);
    return has_changed;
}

/* *out is NULL if the engine does not have the image. */
static int find_image(const struct hutch__call *call, const char *reference, json_t **out,
                      hutch_error **err)
{
    json_auto_t *found = NULL;
    HUTCH_TRY(hutch__driver_inspect_images(call, reference, &found, err));
    *out = json_incref(json_array_get(found, 0));
    return 0;
}

static int run_pull(const struct hutch__call *call, const char *reference, hutch_error **err)
{
    const struct hutch__dialect *dialect = call->engine->dialect;
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, dialect->pull, &words, err));
    dialect->add_pull_flags(&words, call->spec);
    hutch__words_add(&words, "--");
    hutch__words_add(&words, "%s", reference);

    HUTCH_CLEANUP(pull_clear) struct pull pull = { .call = call, .reference = reference };
    struct hutch__subprocess process = { .timeout_ms = call->timeout_ms * PULL_TIMEOUT_FACTOR,
                                         .output = &pull.output,
                                         .errors = &pull.errors,
                                         .tick = report_progress,
                                         .context = &pull };
    report_progress(&pull);
    int r = hutch__engine_program_run(call, &words, process, err);
    hutch__error_add_remedy(err, r, "check the name, the network and your login");
    if (r == HUTCH_EENGINE_FAILED || r == HUTCH_EIMAGE)
        return hutch__wrap(err, HUTCH_EIMAGE, "cannot get image '%s'", reference);
    return r;
}

int hutch__driver_pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                       hutch_error **err)
{
    HUTCH_TRY(hutch__engine_program_check_image(call, reference, err));
    HUTCH_TRY(run_pull(call, reference, err));
    if (!visit)
        return 0;
    json_auto_t *image = NULL;
    HUTCH_TRY(find_image(call, reference, &image, err));
    if (image)
        call->engine->dialect->read_image(image, reference, visit, call->user_data);
    return 0;
}

int hutch__driver_ensure_image(const struct hutch__call *call, json_t **out, hutch_error **err)
{
    const char *reference = call->spec->image.reference;
    HUTCH_TRY(hutch__engine_program_check_image(call, reference, err));
    HUTCH_TRY(find_image(call, reference, out, err));
    if (*out)
        return 0;
    HUTCH_TRY(run_pull(call, reference, err));
    return find_image(call, reference, out, err);
}

int hutch__driver_prefetch(const struct hutch__call *call, hutch_error **err)
{
    json_auto_t *image = NULL;
    return hutch__driver_ensure_image(call, &image, err);
}

static bool repeats_earlier_element(const json_t *array, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (json_equal(json_array_get(array, i), json_array_get(array, index)))
            return true;
    return false;
}

int hutch__driver_list_images(const struct hutch__call *call, hutch_image_fn visit,
                              hutch_error **err)
{
    const struct hutch__dialect *dialect = call->engine->dialect;
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    HUTCH_TRY(hutch__engine_program_call(call, dialect->list_images, NULL, &names, err));
    json_auto_t *images = NULL;
    HUTCH_TRY(hutch__driver_inspect_images(call, hutch__buf_text(&names), &images, err));
    /* The program lists an image once for each of its names, but one call of read_image() reports
     * all of those names. So the repeats are skipped. */
    for (size_t i = 0; i < json_array_size(images); i++)
        if (!repeats_earlier_element(images, i))
            dialect->read_image(json_array_get(images, i), NULL, visit, call->user_data);
    return 0;
}

int hutch__driver_remove_image(const struct hutch__call *call, const char *reference,
                               hutch_error **err)
{
    int r = hutch__engine_program_call(call, "image rm", reference, NULL, err);
    if (r == HUTCH_EIMAGE)
        return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_IMAGE,
                                   "there is no image '%s'; `hutch images` lists them", reference);
    return r;
}
