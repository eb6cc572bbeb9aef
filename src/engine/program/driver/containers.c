/* The driver's operations on containers that exist.
 *
 * A container is always changed by its id. Given a name that it does not know, an engine would take
 * that name as the first characters of some other container's id. */
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "egress/fence.h"
#include "engine/program/driver/clones.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/fence.h"
#include "engine/program/driver/guest_directory.h"
#include "engine/program/driver/guest_guard.h"
#include "engine/program/driver/helper.h"
#include "engine/program/driver/inspect.h"

enum {
    EXIT_LOG_MAX = 1024,
    /* If more than this many containers time out in one listing, the engine itself is stuck. */
    TIMEOUTS_MAX = 3,
};

int hutch__driver_read_element(const struct hutch__call *call, json_t *element,
                               struct hutch__container *out, hutch_error **err)
{
    const struct hutch__engine *engine = call->engine;
    struct hutch__inspect_result result = { 0 };
    HUTCH_TRY(engine->dialect->read_container(element, &result, err));
    if (!result.name || !result.id)
        return hutch__fail(err, HUTCH_EENGINE_FAILED,
                           "`%s %s` gave a container with no name or id; %s", engine->program->name,
                           engine->dialect->inspect, engine->program->install_remedy);
    HUTCH_TRY(hutch__container_from_inspect(&result, out, err));
    HUTCH_TRY(hutch__guest_guard_note_volumes(element, out, err));
    return hutch__driver_note_guest_directory(element, out, err);
}

/* hutch's own state has files with a container's name too, such as those of its gateway. */
static bool names_may_share_files(const struct hutch__call *call)
{
#ifdef _PC_CASE_SENSITIVE
    if (pathconf(call->home.text, _PC_CASE_SENSITIVE) == 0)
        return true;
#endif
    return call->engine->program->names_are_host_files;
}

/* A Mac's disk ignores case. Creating or destroying "work" would then overwrite or delete the files
 * of "Work", so the name is refused before the caller can take it for a free one. */
static int refuse_name_in_other_case(const struct hutch__call *call, const char *name,
                                     hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    HUTCH_TRY(hutch__engine_program_call(call, call->engine->dialect->list_containers, NULL, &names,
                                         err));
    char *rest = names.data;
    for (char *other = hutch__next_line(&rest); other; other = hutch__next_line(&rest))
        if (strcasecmp(other, name) == 0 && strcmp(other, name) != 0)
            return hutch__fail(err, HUTCH_ENOT_OWNED,
                               "the container '%s' differs from '%s' only in case, and the two "
                               "would share their files; choose another id or name",
                               other, name);
    return 0;
}

int hutch__driver_find(const struct hutch__call *call, const char *name,
                       struct hutch__container *out, hutch_error **err)
{
    json_auto_t *found = NULL;
    HUTCH_TRY(hutch__driver_inspect_containers(call, name, &found, err));
    if (json_array_size(found))
        HUTCH_TRY(hutch__driver_read_element(call, json_array_get(found, 0), out, err));
    /* The engine may have matched the name against the start of another container's id. */
    if (out->document && strcmp(out->name, name) != 0)
        hutch__container_clear(out);
    if (!out->document && names_may_share_files(call))
        return refuse_name_in_other_case(call, name, err);
    return 0;
}

static int visit_elements(const struct hutch__call *call, const json_t *elements,
                          hutch__container_fn visit, void *context, hutch_error **err)
{
    for (size_t i = 0; i < json_array_size(elements); i++) {
        HUTCH_AUTO_CONTAINER(container);
        HUTCH_TRY(hutch__driver_read_element(call, json_array_get(elements, i), &container, err));
        HUTCH_TRY(visit(context, &container, err));
    }
    return 0;
}

/* Whether a single damaged container can cause this error. */
static bool may_concern_one_container(int code)
{
    return code == HUTCH_EDEADLINE || code == HUTCH_EENGINE_FAILED;
}

/* Inspects each container by itself, so that a damaged one is reported and does not hide the
 * others. `names` has one name on each line, and is cut into pieces. */
static int visit_one_by_one(const struct hutch__call *call, char *names, hutch__container_fn visit,
                            void *context, hutch_error **err)
{
    int timeouts = 0;
    for (char *name = hutch__next_line(&names); name; name = hutch__next_line(&names)) {
        json_auto_t *found = NULL;
        HUTCH_AUTO(hutch_error) error = NULL;
        int r = hutch__driver_inspect_containers(call, name, &found, &error);
        if (r == 0) {
            HUTCH_TRY(visit_elements(call, found, visit, context, err));
            continue;
        }
        if (r == HUTCH_EDEADLINE)
            timeouts++;
        if (!may_concern_one_container(r) || timeouts > TIMEOUTS_MAX)
            return hutch__error_copy(err, error);
        hutch__error_wrap(&error, r, "cannot inspect container '%s'", name);
        HUTCH_TRY(visit(context, &(struct hutch__container){ .name = name, .error = error }, err));
    }
    return 0;
}

int hutch__driver_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                       hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    HUTCH_TRY(hutch__engine_program_call(call, call->engine->dialect->list_containers, NULL, &names,
                                         err));
    json_auto_t *found = NULL;
    int r = hutch__driver_inspect_containers(call, hutch__buf_text(&names), &found, err);
    if (r == 0)
        return visit_elements(call, found, visit, context, err);
    if (!may_concern_one_container(r))
        return r;
    hutch__error_clear(err);
    return visit_one_by_one(call, names.data, visit, context, err);
}

int hutch__driver_start(const struct hutch__call *call, const struct hutch__container *container,
                        bool owned, struct hutch__transport *out, hutch_error **err)
{
    (void)owned;
    (void)out;
    if (container->running)
        return 0;
    /* Podman's commit leaves a container paused if it is killed, and calls that not running. */
    if (hutch__json_flag(container->document, "paused"))
        return hutch__engine_program_call(call, "unpause", container->id, NULL, err);
    HUTCH_TRY(hutch__driver_restore_guest(call, container, err));
    if (hutch__container_has_fence(container)) {
        HUTCH_TRY(hutch__guest_guard_check(call, container->name, err));
        int r = hutch__guest_guard_check_volumes(call, container, err);
        HUTCH_TRY(hutch__driver_explain_missing_guest(container, r, err));
    }
    HUTCH_TRY(hutch__driver_give_clones(call, container, err));
    int r = hutch__engine_program_call(call, "start", container->id, NULL, err);
    return hutch__driver_explain_missing_guest(container, r, err);
}

int hutch__driver_exec(const struct hutch__call *call, const struct hutch__container *container,
                       const char *user, const char *const *argv, struct hutch__child *out,
                       hutch_error **err)
{
    HUTCH_AUTO_WORDS(words);
    if (call->detach_program) {
        hutch__words_add(&words, "%s", call->detach_program);
        /* With 0, the detached program inherits no descriptors but stdin, stdout and stderr. */
        hutch__words_split(&words, "detach 0");
    }
    HUTCH_TRY(hutch__engine_program_begin(call, "exec --interactive --workdir=/", &words, err));
    const char *first_user = hutch__driver_fence_exec_user(container, user);
    if (first_user)
        hutch__words_add(&words, "--user=%s", first_user);
    hutch__words_add(&words, "--");
    hutch__words_add(&words, "%s", container->id);
    hutch__driver_fence_add_exec_prefix(container, user, &words);
    return hutch__engine_program_start(&words, argv, out, err);
}

bool hutch__driver_read_log(const struct hutch__call *call,
                            const struct hutch__container *container, struct hutch__buf *out)
{
    HUTCH_AUTO_WORDS(words);
    if (hutch__engine_program_begin(call, "logs --", &words, NULL) < 0)
        return false;
    hutch__words_add(&words, "%s", container->id);
    HUTCH_AUTO_BUF struct hutch__buf errors = { 0 };
    struct hutch__subprocess process = { .output = out, .errors = &errors };
    if (hutch__engine_program_run(call, &words, process, NULL) < 0)
        return false;
    hutch__buf_append_tail(out, errors.data, errors.length, EXIT_LOG_MAX);
    return true;
}

void hutch__driver_read_exit_log(const struct hutch__call *call,
                                 const struct hutch__container *container, struct hutch__buf *out)
{
    HUTCH_AUTO_BUF struct hutch__buf log = { 0 };
    if (!hutch__driver_read_log(call, container, &log))
        return;
    const char *cause = "its main process exited, and must keep running; check `command` and the "
                        "image's entrypoint";
    /* With a fence there is no way round the guest, and fence.c gives the remedy. */
    if (strstr(hutch__buf_text(&log), HUTCH_MOUNTED_GUEST) &&
        !hutch__container_has_fence(container))
        cause = "hutch's guest is its main process, and cannot run in it; create the sandbox with "
                "`--transport exec`";
    hutch__buf_printf(out, "%s. %s%s", cause, log.length ? "Its output: " : "It printed nothing",
                      hutch__buf_text(&log));
}

int hutch__driver_stop(const struct hutch__call *call, const struct hutch__container *container,
                       uint64_t grace_ms, hutch_error **err)
{
    if (!container->running)
        return 0;
    unsigned grace_seconds = (unsigned)((grace_ms + 500) / 1000);
    char verb[sizeof("stop -t 4294967295")];
    snprintf(verb, sizeof(verb), "stop -t %u", grace_seconds);
    int r = hutch__engine_program_call(call, verb, container->id, NULL, err);
    return hutch__ignore_error(HUTCH_ENOT_FOUND, r, err);
}

int hutch__driver_remove(const struct hutch__call *call, const struct hutch__container *container,
                         hutch_error **err)
{
    const struct hutch__dialect *dialect = call->engine->dialect;
    int r = hutch__engine_program_call(call, dialect->remove, container->id, NULL, err);
    /* Podman keeps a container for as long as another one shares its network. */
    if (r == HUTCH_EENGINE_FAILED && dialect->has_helpers &&
        hutch__helper_remove_leftovers(call, container, NULL) == 0) {
        hutch__error_clear(err);
        r = hutch__engine_program_call(call, dialect->remove, container->id, NULL, err);
    }
    return hutch__ignore_error(HUTCH_ENOT_FOUND, r, err);
}

void hutch__driver_diagnose(const struct hutch__call *call, hutch_check_fn visit)
{
    hutch__engine_program_check(call, "program", "--version", visit);
    hutch__engine_program_check(call, "service", call->engine->dialect->status, visit);
}
