#include "engine/program/program.h"

#include <string.h>

#include "base/text.h"

int hutch__cli_begin(const struct hutch__call *call, const char *verb, struct hutch__words *words,
                     hutch_error **err)
{
    const struct hutch__dialect *dialect = call->engine->dialect;
    const char *name = hutch__json_string_or(call->options, "containerBinary", dialect->program);
    struct hutch__path program;
    if (!hutch__path_find_program(name, &program))
        return hutch__fail(
            err, HUTCH_EENGINE_UNAVAILABLE,
            "the program '%s' was not found; %s, or give its path with --container-binary", name,
            dialect->install);
    hutch__words_add(words, "%s", program.text);
    hutch__words_split(words, verb);
    hutch__words_add_option(words, call->options, "context", "context");
    hutch__words_add_option(words, call->options, "namespace", "namespace");
    return 0;
}

/* As one line, without the pointers to the program's own help, its warnings, and kubectl's log. */
static void flatten(const char *text, struct hutch__buf *out)
{
    for (size_t length; *(text += strspn(text, "\r\n ")); text += length) {
        length = strcspn(text, "\r\n");
        if (!hutch__text_matches(hutch__path("%.16s", text).text,
                                 "(See '|Run '|Usage:|Warning: would|[IWE][0-9]{4} ).*"))
            hutch__buf_printf(out, "%s%.*s", out->length ? " " : "", (int)length, text);
    }
}

static int diagnose(const struct hutch__dialect *dialect, const char *name, const char *complaint,
                    hutch_error **err)
{
    const struct hutch__symptom *symptom = dialect->symptoms;
    while (symptom->pattern &&
           !hutch__text_matches(complaint, hutch__path(".*(%s).*", symptom->pattern).text))
        symptom++;
    return hutch__fail(err, symptom->pattern ? symptom->code : HUTCH_EENGINE_FAILED,
                       "%s failed: %s%s%s", name, complaint, symptom->remedy ? "; " : "",
                       symptom->remedy ? symptom->remedy : "");
}

int hutch__cli_run(const struct hutch__call *call, const struct hutch__words *words,
                   struct hutch__subprocess process, hutch_error **err)
{
    HUTCH_AUTO_FREE const char **argv = hutch__words_array(words);
    if (!argv)
        return hutch__fail_memory(err);
    bool is_group = strcmp(argv[1], "container") == 0 || strcmp(argv[1], "image") == 0 ||
                    strcmp(argv[1], "system") == 0;
    struct hutch__path name = hutch__path("%s %s%s%s", strrchr(argv[0], '/') + 1, argv[1],
                                          is_group ? " " : "", is_group ? argv[2] : "");
    HUTCH_AUTO_BUF struct hutch__buf errors = { 0 };
    process.name = name.text;
    process.argv = argv;
    process.cancel = call->cancel;
    process.timeout_ms = process.timeout_ms ? process.timeout_ms : call->timeout_ms;
    process.errors = process.errors ? process.errors : &errors;
    int r = hutch__subprocess_run(&process, err);
    if (r == HUTCH_EDEADLINE && err)
        return hutch__fail(err, r, "%s. %s", hutch_error_message(*err),
                           call->engine->dialect->wedged);
    if (r != HUTCH_EENGINE_FAILED)
        return r;
    HUTCH_AUTO_BUF struct hutch__buf complaint = { 0 };
    flatten(hutch__buf_text(process.errors), &complaint);
    if (!complaint.length && process.output)
        flatten(hutch__path("%.1000s", hutch__buf_text(process.output)).text, &complaint);
    return complaint.length ? diagnose(call->engine->dialect, name.text, complaint.data, err) : r;
}

int hutch__cli_start_relay(struct hutch__words *words, const char *const *argv,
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

int hutch__cli_call(const struct hutch__call *call, const char *verb, const char *operand,
                    struct hutch__buf *output, hutch_error **err)
{
    HUTCH_AUTO_WORDS(words);
    HUTCH_TRY(hutch__cli_begin(call, verb, &words, err));
    if (operand) {
        hutch__words_add(&words, "--");
        hutch__words_add(&words, "%s", operand);
    }
    return hutch__cli_run(call, &words, (struct hutch__subprocess){ .output = output }, err);
}

static int inspect_at_once(const struct hutch__call *call, const char *verb, const char *names,
                           json_t *found, hutch_error **err)
{
    HUTCH_AUTO_WORDS(words);
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    HUTCH_TRY(hutch__cli_begin(call, verb, &words, err));
    hutch__words_add(&words, "--");
    for (size_t length; *(names += strspn(names, "\n")); names += length) {
        length = strcspn(names, "\n");
        hutch__words_add(&words, "%.*s", (int)length, names);
    }
    HUTCH_TRY(hutch__cli_run(call, &words, (struct hutch__subprocess){ .output = &output }, err));
    json_auto_t *elements =
        json_loadb(hutch__buf_text(&output), output.length, JSON_ALLOW_NUL, NULL);
    /* Apple's 0.x answers a missing name so. */
    if (!json_array_size(elements))
        return hutch__fail(
            err, HUTCH_EENGINE_UNAVAILABLE,
            "`%s %s` gave an answer that hutch does not know, as old versions do; %s",
            call->engine->dialect->program, verb, call->engine->dialect->install);
    return json_array_extend(found, elements) < 0 ? hutch__fail_memory(err) : 0;
}

int hutch__cli_inspect(const struct hutch__call *call, const char *verb, const char *names,
                       int absent, json_t **out, hutch_error **err)
{
    json_auto_t *found = json_array();
    int r = *names ? inspect_at_once(call, verb, names, found, err) : 0;
    /* One that has just gone fails them all. */
    bool several = strchr(names, '\n');
    for (size_t length; several && r == absent && *(names += strspn(names, "\n"));
         names += length) {
        length = strcspn(names, "\n");
        int one =
            inspect_at_once(call, verb, hutch__path("%.*s", (int)length, names).text, found, err);
        r = one < 0 ? one : r;
    }
    if (r < 0 && r != absent)
        return r;
    hutch__error_clear(err);
    *out = HUTCH_TAKE(found);
    return 0;
}

void hutch__cli_check(const struct hutch__call *call, const char *name, const char *verb,
                      hutch_check_fn visit)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    bool passed = hutch__cli_call(call, verb, NULL, &output, &error) == 0;
    const char *text = hutch__buf_text(&output);
    struct hutch__path line = hutch__path("%.*s", (int)strcspn(text, "\n"), text);
    if (!strpbrk(line.text, "0123456789"))
        line = hutch__path("answers");
    if (passed && strstr(line.text, " version 0.")) {
        line = hutch__path("%s is too old; %s", line.text, call->engine->dialect->install);
        passed = false;
    }
    visit(call->user_data,
          &(hutch_check){ name, error ? hutch_error_message(error) : line.text, passed, true });
}

void hutch__cli_diagnose(const struct hutch__call *call, hutch_check_fn visit)
{
    hutch__cli_check(call, "program", "--version", visit);
    hutch__cli_check(call, "service", call->engine->dialect->status, visit);
}
