#include "engine/program/images.h"

#include <string.h>

#include "config/values.h"
#include "engine/program/program.h"

/* In ordinary deadlines. The programs print nothing while a large layer is under way. */
enum { SILENCE_PATIENCE = 120 };

struct pull {
    const struct hutch__call *call;
    const char *reference;
    struct hutch__buf output;
    struct hutch__buf errors;
    struct hutch__path step;
};

static void pull_clear(struct pull *pull)
{
    hutch__buf_clear(&pull->output);
    hutch__buf_clear(&pull->errors);
}

int hutch__cli_check_image(const struct hutch__call *call, const char *reference, hutch_error **err)
{
    if (strcmp(reference, "host") != 0 && !hutch__image_local_path(reference))
        return 0;
    return hutch__refuse(call, "image",
                         "`host` and images in local files are the embedded engine's; name an "
                         "image that this engine has or can pull",
                         err);
}

/* Shows the program's latest line. */
static bool report(void *context)
{
    struct pull *pull = context;
    const struct hutch__buf *printed = pull->errors.length ? &pull->errors : &pull->output;
    const char *start = hutch__buf_text(printed);
    const char *end = start + printed->length;
    while (end > start && end[-1] == '\n')
        end--;
    const char *line = end;
    while (line > start && line[-1] != '\n')
        line--;
    struct hutch__path step =
        hutch__path("pulling %s%s%.*s", pull->reference, line < end ? ": " : "",
                    (int)HUTCH_MIN(end - line, 200), line);
    bool advanced = strcmp(step.text, pull->step.text) != 0;
    pull->step = step;
    hutch__call_progress(pull->call, step.text, 0);
    return advanced;
}

static int find_image(const struct hutch__call *call, const char *reference, json_t **out,
                      hutch_error **err)
{
    json_auto_t *found = NULL;
    HUTCH_TRY(hutch__cli_inspect(call, "image inspect", reference, HUTCH_EIMAGE, &found, err));
    *out = json_incref(json_array_get(found, 0));
    return 0;
}

int hutch__cli_pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                    hutch_error **err)
{
    const struct hutch__dialect *dialect = call->engine->dialect;
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__cli_check_image(call, reference, err));
    HUTCH_TRY(hutch__cli_begin(call, dialect->pull, &words, err));
    dialect->add_pull_platform(&words, call->options);
    hutch__words_add(&words, "--");
    hutch__words_add(&words, "%s", reference);
    HUTCH_CLEANUP(pull_clear) struct pull pull = { call, reference };
    struct hutch__subprocess process = { .timeout_ms = call->timeout_ms * SILENCE_PATIENCE,
                                         .output = &pull.output,
                                         .errors = &pull.errors,
                                         .tick = report,
                                         .context = &pull };
    report(&pull);
    int r = hutch__error_add_remedy(err, hutch__cli_run(call, &words, process, err),
                                    "check the name, the network and your login");
    if (r == HUTCH_EENGINE_FAILED || r == HUTCH_EIMAGE)
        return hutch__wrap(err, HUTCH_EIMAGE, "cannot get image '%s'", reference);
    HUTCH_TRY(r);
    json_auto_t *image = NULL;
    if (visit)
        HUTCH_TRY(find_image(call, reference, &image, err));
    if (image)
        dialect->read_image(image, reference, visit, call->user_data);
    return 0;
}

int hutch__cli_ensure_image(const struct hutch__call *call, const char *reference, json_t **out,
                            hutch_error **err)
{
    HUTCH_TRY(find_image(call, reference, out, err));
    if (*out)
        return 0;
    HUTCH_TRY(hutch__cli_pull(call, reference, NULL, err));
    return find_image(call, reference, out, err);
}

int hutch__cli_prefetch(const struct hutch__call *call, hutch_error **err)
{
    json_auto_t *image = NULL;
    const char *reference = hutch__json_string(call->options, "image");
    HUTCH_TRY(hutch__cli_check_image(call, reference, err));
    return hutch__cli_ensure_image(call, reference, &image, err);
}

int hutch__cli_list_images(const struct hutch__call *call, hutch_image_fn visit, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    json_auto_t *found = NULL;
    HUTCH_TRY(hutch__cli_call(call, call->engine->dialect->list_images, NULL, &names, err));
    HUTCH_TRY(hutch__cli_inspect(call, "image inspect", hutch__buf_text(&names), HUTCH_EIMAGE,
                                 &found, err));
    for (size_t i = 0; i < json_array_size(found); i++) {
        /* An image comes once for each of its names. */
        size_t first = 0;
        while (!json_equal(json_array_get(found, first), json_array_get(found, i)))
            first++;
        if (first == i)
            call->engine->dialect->read_image(json_array_get(found, i), NULL, visit,
                                              call->user_data);
    }
    return 0;
}

int hutch__cli_remove_image(const struct hutch__call *call, const char *reference,
                            hutch_error **err)
{
    int r = hutch__cli_call(call, "image rm", reference, NULL, err);
    if (r == HUTCH_EIMAGE)
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "there is no image '%s'; `hutch images` lists them", reference);
    return r;
}
