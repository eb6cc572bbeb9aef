#include "engine/program/driver/inspect.h"

#include <string.h>

#include "engine/program/driver/dialect.h"

char *hutch__next_line(char **rest)
{
    char *line = strsep(rest, "\n");
    while (line && !*line)
        line = strsep(rest, "\n");
    return line;
}

/* Runs `VERB -- NAME...` once, and appends the elements that it prints to `found`. */
static int inspect_together(const struct hutch__call *call, const char *verb, const char *names,
                            json_t *found, hutch_error **err)
{
    HUTCH_AUTO_FREE char *copy = strdup(names);
    if (!copy)
        return hutch__fail_memory(err);
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__engine_program_begin(call, verb, &words, err));
    hutch__words_add(&words, "--");
    char *rest = copy;
    for (char *name = hutch__next_line(&rest); name; name = hutch__next_line(&rest))
        hutch__words_add(&words, "%s", name);

    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    HUTCH_TRY(hutch__engine_program_run(call, &words,
                                        (struct hutch__subprocess){ .output = &output }, err));
    json_auto_t *elements = NULL;
    HUTCH_TRY(hutch__json_parse(hutch__buf_text(&output), output.length, JSON_ALLOW_NUL, &elements,
                                NULL, err));
    /* A supported program fails for a missing name. An empty array is how Apple's program answered
     * that before its version 1.0. */
    if (!json_array_size(elements))
        return hutch__fail(
            err, HUTCH_EENGINE_UNAVAILABLE,
            "`%s %s` gave an answer that hutch does not know, as old versions do; %s",
            call->engine->program->name, verb, call->engine->program->install_remedy);
    return json_array_extend(found, elements) < 0 ? hutch__fail_memory(err) : 0;
}

static int inspect_separately(const struct hutch__call *call, const char *verb, const char *names,
                              int missing_code, json_t *found, hutch_error **err)
{
    HUTCH_AUTO_FREE char *copy = strdup(names);
    if (!copy)
        return hutch__fail_memory(err);
    char *rest = copy;
    for (char *name = hutch__next_line(&rest); name; name = hutch__next_line(&rest)) {
        int r = inspect_together(call, verb, name, found, err);
        HUTCH_TRY(hutch__ignore_error(missing_code, r, err));
    }
    return 0;
}

/* `missing_code` is the error that the program gives for a name that does not exist. */
static int inspect(const struct hutch__call *call, const char *verb, const char *names,
                   int missing_code, json_t **out, hutch_error **err)
{
    json_auto_t *found = json_array();
    int r = *names ? inspect_together(call, verb, names, found, err) : 0;
    /* The whole command fails if one of the names has just been deleted. In that case, ask for each
     * name separately. */
    bool is_list = strchr(names, '\n');
    if (r == missing_code && is_list)
        r = inspect_separately(call, verb, names, missing_code, found, err);
    if (r < 0 && r != missing_code)
        return r;
    hutch__error_clear(err);
    *out = HUTCH_TAKE(found);
    return 0;
}

int hutch__driver_inspect_containers(const struct hutch__call *call, const char *names,
                                     json_t **out, hutch_error **err)
{
    return inspect(call, call->engine->dialect->inspect, names, HUTCH_ENOT_FOUND, out, err);
}

int hutch__driver_inspect_images(const struct hutch__call *call, const char *names, json_t **out,
                                 hutch_error **err)
{
    return inspect(call, "image inspect", names, HUTCH_EIMAGE, out, err);
}
