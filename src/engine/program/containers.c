/* Containers that exist. They are changed by id, since an engine takes a name that it lacks for the
 * start of some other container's id. */
#include <string.h>

#include "engine/program/labels.h"
#include "engine/program/program.h"

enum {
    LAST_WORDS_MAX = 1024,
    /* If more containers of a listing time out, it is the engine as a whole that is stuck. */
    TIMEOUTS_MAX = 3,
};

static int read_element(const struct hutch__call *call, json_t *element,
                        struct hutch__container *out, hutch_error **err)
{
    struct hutch__inspect_result sighting = { 0 };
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

static int visit_elements(const struct hutch__call *call, const json_t *elements,
                          hutch__container_fn visit, void *context, hutch_error **err)
{
    for (size_t i = 0; i < json_array_size(elements); i++) {
        HUTCH_AUTO_CONTAINER(container);
        HUTCH_TRY(read_element(call, json_array_get(elements, i), &container, err));
        HUTCH_TRY(visit(context, &container, err));
    }
    return 0;
}

static bool may_be_one_containers_fault(int code)
{
    return code == HUTCH_EDEADLINE || code == HUTCH_EENGINE_FAILED;
}

/* `ids` has one per line. */
static int visit_one_by_one(const struct hutch__call *call, const char *ids,
                            hutch__container_fn visit, void *context, hutch_error **err)
{
    int timeouts = 0;
    for (ids += strspn(ids, "\n"); *ids; ids += strspn(ids, "\n")) {
        size_t length = strcspn(ids, "\n");
        struct hutch__path id = hutch__path("%.*s", (int)length, ids);
        ids += length;
        json_auto_t *found = NULL;
        HUTCH_AUTO(hutch_error) problem = NULL;
        int r = hutch__cli_inspect(call, call->engine->dialect->inspect, id.text, HUTCH_ENOT_FOUND,
                                   &found, &problem);
        if (r == 0) {
            HUTCH_TRY(visit_elements(call, found, visit, context, err));
            continue;
        }
        timeouts += r == HUTCH_EDEADLINE;
        if (!may_be_one_containers_fault(r) || timeouts > TIMEOUTS_MAX)
            return hutch__fail(err, r, "%s", hutch_error_message(problem));
        hutch__error_wrap(&problem, r, "cannot inspect container '%s'", id.text);
        HUTCH_TRY(
            visit(context, &(struct hutch__container){ .name = id.text, .error = problem }, err));
    }
    return 0;
}

int hutch__cli_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                    hutch_error **err)
{
    const struct hutch__dialect *dialect = call->engine->dialect;
    HUTCH_AUTO_BUF struct hutch__buf ids = { 0 };
    json_auto_t *found = NULL;
    HUTCH_TRY(hutch__cli_call(call, dialect->list_ids, NULL, &ids, err));
    int r = hutch__cli_inspect(call, dialect->inspect, hutch__buf_text(&ids), HUTCH_ENOT_FOUND,
                               &found, err);
    if (r == 0)
        return visit_elements(call, found, visit, context, err);
    if (!may_be_one_containers_fault(r))
        return r;
    hutch__error_clear(err);
    return visit_one_by_one(call, hutch__buf_text(&ids), visit, context, err);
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
