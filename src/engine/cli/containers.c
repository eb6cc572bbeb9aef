/* Containers that exist. They are changed by id, since an engine takes a name that it lacks for the
 * start of some other container's id. */
#include <string.h>

#include "engine/cli/labels.h"
#include "engine/cli/program.h"

enum { LAST_WORDS_MAX = 1024 };

static int read_element(const struct hutch__call *call, json_t *element,
                        struct hutch__container *out, hutch_error **err)
{
    struct hutch__sighting sighting = { 0 };
    HUTCH_TRY(call->engine->dialect->read_container(element, &sighting, err));
    if (!sighting.name || !sighting.id)
        return hutch__fail(err, HUTCH_EENGINE_FAILED,
                           "`%s %s` gave a container with no name or id; %s",
                           call->engine->dialect->program, call->engine->dialect->inspect,
                           call->engine->dialect->install);
    return hutch__container_from(&sighting, out, err);
}

int hutch__cli_find(const struct hutch__call *call, const char *name, struct hutch__container *out,
                    hutch_error **err)
{
    json_auto_t *found = NULL;
    HUTCH_TRY(hutch__cli_inspect(call, call->engine->dialect->inspect, name, HUTCH_ENOT_FOUND,
                                 &found, err));
    if (json_array_size(found))
        HUTCH_TRY(read_element(call, json_array_get(found, 0), out, err));
    if (out->document && strcmp(out->name, name) != 0)
        hutch__container_clear(out);
    return 0;
}

int hutch__cli_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                    hutch_error **err)
{
    const struct hutch__dialect *dialect = call->engine->dialect;
    HUTCH_AUTO_BUF struct hutch__buf ids = { 0 };
    json_auto_t *found = NULL;
    HUTCH_TRY(hutch__cli_call(call, dialect->list_ids, NULL, &ids, err));
    HUTCH_TRY(hutch__cli_inspect(call, dialect->inspect, hutch__buf_text(&ids), HUTCH_ENOT_FOUND,
                                 &found, err));
    for (size_t i = 0; i < json_array_size(found); i++) {
        HUTCH_AUTO_CONTAINER(container);
        HUTCH_TRY(read_element(call, json_array_get(found, i), &container, err));
        HUTCH_TRY(visit(context, &container, err));
    }
    return 0;
}

int hutch__cli_start(const struct hutch__call *call, const struct hutch__container *container,
                     bool owned, struct hutch__transport *out, hutch_error **err)
{
    (void)owned;
    (void)out;
    return container->running ? 0 : hutch__cli_call(call, "start", container->id, NULL, err);
}

int hutch__cli_exec(const struct hutch__call *call, const struct hutch__container *container,
                    const char *user, const char *const *argv, struct hutch__child *out,
                    hutch_error **err)
{
    HUTCH_AUTO_WORDS(words);
    if (call->detacher) {
        hutch__words_add(&words, "%s", call->detacher);
        hutch__words_split(&words, "detach 0");
    }
    HUTCH_TRY(hutch__cli_begin(call, "exec --interactive --workdir=/", &words, err));
    if (user)
        hutch__words_add(&words, "--user=%s", user);
    hutch__words_add(&words, "--");
    hutch__words_add(&words, "%s", container->id);
    return hutch__cli_start_relay(&words, argv, out, err);
}

void hutch__cli_last_words(const struct hutch__call *call, const struct hutch__container *container,
                           struct hutch__buf *out)
{
    HUTCH_AUTO_WORDS(words);
    HUTCH_AUTO_BUF struct hutch__buf printed = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf errors = { 0 };
    if (hutch__cli_begin(call, "logs --", &words, NULL) < 0)
        return;
    hutch__words_add(&words, "%s", container->id);
    if (hutch__cli_run(call, &words,
                       (struct hutch__subprocess){ .output = &printed, .errors = &errors },
                       NULL) < 0)
        return;
    hutch__buf_append_tail(&printed, errors.data, errors.length, LAST_WORDS_MAX);
    hutch__buf_printf(out,
                      "its main process exited, and must keep running; check `command` (by default "
                      "`sleep`, which PATH must find) and the image's entrypoint. %s%s",
                      printed.length ? "Its output: " : "It printed nothing",
                      hutch__buf_text(&printed));
}

static int unless_gone(int r, hutch_error **err)
{
    if (r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    return 0;
}

int hutch__cli_stop(const struct hutch__call *call, const struct hutch__container *container,
                    uint64_t grace_ms, hutch_error **err)
{
    struct hutch__path verb = hutch__path("stop -t %u", (unsigned)((grace_ms + 500) / 1000));
    return container->running
               ? unless_gone(hutch__cli_call(call, verb.text, container->id, NULL, err), err)
               : 0;
}

int hutch__cli_remove(const struct hutch__call *call, const struct hutch__container *container,
                      hutch_error **err)
{
    return unless_gone(
        hutch__cli_call(call, call->engine->dialect->remove, container->id, NULL, err), err);
}
