/* Finding a sandbox from its id or its container's name alone. */
#include "sandbox/open.h"

#include <string.h>

#include "base/sized.h"
#include "config/specs.h"
#include "sandbox/attendance.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"
#include "state/home.h"
#include "state/lock.h"

struct search {
    const char *wanted;
    json_t *given; /* the options that the caller set */
    json_t *options;
    struct hutch__call call;
    struct hutch__container_name name; /* empty until it is found */
    struct hutch__container container; /* has no document if it is damaged */
    hutch_error *unanswered;           /* about a container that may be the wanted one */
};

static void search_clear(struct search *search)
{
    json_decref(search->given);
    json_decref(search->options);
    hutch_error_free(search->unanswered);
    hutch__container_clear(&search->container);
}

/* Takes only the options that have `trait`, so that a container cannot name a host program. */
static int lay_over(json_t *options, const json_t *layer, unsigned trait)
{
    return json_object_update_new(options, hutch__options_with(layer, trait));
}

json_t *hutch__options_of(const struct hutch__call *call, const struct hutch__container *container,
                          const char *id)
{
    json_auto_t *options = NULL;
    json_auto_t *record = hutch__record_read(call->home.text, id);
    bool recorded = record && strcmp(hutch__json_string(record, "engine"), call->engine->name) == 0;
    if (hutch__config_options(NULL, &options, NULL) < 0 ||
        lay_over(options, json_object_get(container->manifest, "config"), HUTCH_OPTION_HASHED) < 0)
        return NULL;
    /* An image can bring labels of its own, and must not choose what the host connects to. */
    if (!(call->engine->capabilities & HUTCH_ENGINE_IS_PRIVATE))
        json_object_del(options, "allowHosts");
    if (lay_over(options, recorded ? json_object_get(record, "options") : NULL,
                 HUTCH_OPTION_RECORDED) < 0 ||
        json_object_set_new(options, "id", json_string(id)) < 0 ||
        json_object_set_new(options, "engine", json_string(call->engine->name)) < 0)
        return NULL;
    if (container->image && !container->manifest &&
        json_object_update_new(options,
                               json_pack("{ss*ss*}", "image", container->image, "workingDir",
                                         container->working_dir && *container->working_dir
                                             ? container->working_dir
                                             : "/")) < 0)
        return NULL;
    if (strcmp(hutch__container_name(call->engine, id).text, container->name) != 0 &&
        json_object_set_new(options, "name", json_string(container->name)) < 0)
        return NULL;
    return HUTCH_TAKE(options);
}

/* With `stores`, the options go to the record, so any that only the record holds can change. */
static int refuse_container_options(const json_t *given, bool stores, hutch_error **err)
{
    HUTCH_EACH_OPTION(option) {
        if (!json_object_get(given, option->public.key) || option->traits & HUTCH_OPTION_OPENABLE)
            continue;
        if (option->traits & HUTCH_OPTION_HASHED || !(option->traits & HUTCH_OPTION_RECORDED))
            return hutch__fail(err, HUTCH_EINVALID,
                               "option '%s' is fixed when a sandbox is created; leave it out here",
                               option->public.key);
        if (!stores)
            return hutch__fail(err, HUTCH_EINVALID,
                               "option '%s' is set by `hutch start`; leave it out here",
                               option->public.key);
    }
    return 0;
}

/* `record` may be NULL. */
static int choose_engine(struct search *search, const json_t *record, hutch_error **err)
{
    json_decref(search->options);
    search->options = json_pack("{ss*}", "engine", hutch__json_string(record, "engine"));
    if (lay_over(search->options, json_object_get(record, "options"), HUTCH_OPTION_RECORDED) < 0 ||
        json_object_update(search->options, search->given) < 0)
        return hutch__fail_memory(err);
    search->call.options = search->options;
    HUTCH_TRY(hutch__engine_choose(search->options, &search->call.engine, err));
    return hutch__engine_check(search->call.engine, search->options, err);
}

/* Accepts the container `name` if it has the wanted id, or with `any_owner` whatever it has. */
static int try_name(struct search *search, const char *name, bool any_owner, hutch_error **err)
{
    const struct hutch__engine *engine = search->call.engine;
    struct hutch__container_name valid = hutch__container_name(engine, name);
    if (strcmp(valid.text, name) != 0)
        return 0;
    hutch__container_clear(&search->container);
    int r = engine->find(&search->call, name, &search->container, err);
    if (r == HUTCH_ESTATE) {
        /* It opens, so that it can be destroyed; everything else reports the damage. */
        hutch__error_clear(err);
        hutch__container_clear(&search->container);
        search->name = valid;
        return 0;
    }
    const char *owner = hutch__container_owner(&search->container);
    if (r == 0 && search->container.document &&
        (any_owner || (owner && strcmp(owner, search->wanted) == 0)))
        search->name = valid;
    return r;
}

static int try_record(struct search *search, hutch_error **err)
{
    const struct hutch__call *call = &search->call;
    json_auto_t *record = hutch__record_read(call->home.text, search->wanted);
    const char *engine = hutch__json_string(record, "engine");
    if (!record || strcmp(hutch__json_string_or(search->given, "engine", engine), engine) != 0)
        return 0;
    const char *name = hutch__json_string(record, "containerName");
    HUTCH_TRY(choose_engine(search, record, err));
    HUTCH_TRY(try_name(search, name, false, err));
    if (*search->name.text)
        return 0;
    /* The record is stale, unless its container is being made again right now. */
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, hutch__container_name(call->engine, name).text, err));
    HUTCH_TRY(try_name(search, name, false, err));
    if (!*search->name.text)
        hutch__record_remove(call, search->wanted, name);
    return 0;
}

static int match_label(void *context, const struct hutch__container *container, hutch_error **err)
{
    struct search *search = context;
    const char *owner = hutch__container_owner(container);
    if (container->error)
        hutch__error_set(&search->unanswered, hutch_error_code(container->error), 0, "%s",
                         hutch_error_message(container->error));
    if (*search->name.text || !owner || strcmp(owner, search->wanted) != 0)
        return 0;
    return try_name(search, container->name, false, err);
}

static int locate(struct search *search, hutch_error **err)
{
    const struct hutch__call *call = &search->call;
    HUTCH_TRY(try_record(search, err));
    if (*search->name.text)
        return 0;
    HUTCH_TRY(choose_engine(search, NULL, err));
    /* A listing is costly where there are thousands. */
    HUTCH_TRY(
        try_name(search, hutch__container_name(call->engine, search->wanted).text, false, err));
    if (!*search->name.text)
        HUTCH_TRY(call->engine->list(call, match_label, search, err));
    if (!*search->name.text)
        HUTCH_TRY(try_name(search,
                           call->engine->name_container
                               ? call->engine->name_container(search->wanted).text
                               : search->wanted,
                           true, err));
    if (!*search->name.text && search->unanswered)
        return hutch__fail(err, hutch_error_code(search->unanswered),
                           "cannot tell whether sandbox '%.200s' exists: %s", search->wanted,
                           hutch_error_message(search->unanswered));
    if (!*search->name.text && call->engine->tidy)
        call->engine->tidy(call);
    if (!*search->name.text)
        return hutch__fail(
            err, HUTCH_ENOT_FOUND,
            "there is no sandbox '%.200s' on the %s engine%s; `hutch list` shows those that exist",
            search->wanted, call->engine->name,
            call->engine->capabilities & HUTCH_ENGINE_IS_REMOTE ? ", in this namespace and context"
                                                                : "");
    if (search->container.document && !hutch__container_owner(&search->container))
        return hutch__fail(err, HUTCH_ENOT_OWNED,
                           "the container '%s' lacks a sandbox's labels, so hutch leaves it alone; "
                           "`hutch list` shows the sandboxes",
                           search->name.text);
    return 0;
}

int hutch_sandbox_open(hutch_sandbox **out, const char *id, const hutch_config *config,
                       const hutch_sandbox_options *options, hutch_error **err)
{
    if (!id || !hutch__is_id(id))
        return hutch__fail(err, HUTCH_EINVALID, "a sandbox's id is 1 to 1024 bytes of text");
    HUTCH_CLEANUP(search_clear)
    struct search search = { id, .given = config ? json_deep_copy(config->values) : json_object() };
    hutch_sandbox_options callbacks;
    HUTCH_TRY(hutch__sized_copy(&callbacks, sizeof(callbacks), options, err));
    search.call.on_warning = callbacks.on_warning;
    search.call.warning_data = callbacks.user_data;
    struct hutch__path home;
    HUTCH_TRY(
        refuse_container_options(search.given, callbacks.flags & HUTCH_SANDBOX_PERMANENT, err));
    HUTCH_TRY(hutch__home_locate(&home, err));
    HUTCH_TRY(hutch__call_prepare(&search.call, home.text, err));
    HUTCH_TRY(locate(&search, err));

    const char *owner = hutch__container_owner(&search.container);
    search.container.name = search.name.text;
    json_auto_t *values = hutch__options_of(&search.call, &search.container, owner ? owner : id);
    if (json_object_update(values, search.given) < 0)
        return hutch__fail_memory(err);
    if (json_object_get(search.given, "idleTimeout"))
        HUTCH_TRY(hutch__attendance_check(values, err));
    HUTCH_TRY(hutch__sandbox_make(out, search.call.engine, values, search.name.text, options, err));
    (*out)->opened = true;
    (*out)->status = search.container.running ? HUTCH_STATUS_RUNNING : HUTCH_STATUS_STOPPED;
    return 0;
}
