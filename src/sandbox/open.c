#include "sandbox/open.h"

#include <stdio.h>
#include <string.h>

#include "base/sized.h"
#include "config/checks.h"
#include "config/stored.h"
#include "config/values.h"
#include "egress/fence.h"
#include "engine/registry.h"
#include "sandbox/ownership.h"
#include "sandbox/review/orphans.h"
#include "state/home.h"

int hutch__spec_of_container(const struct hutch__call *call,
                             const struct hutch__container *container, const char *id,
                             const struct hutch__record *record, const hutch_config *config,
                             struct hutch__spec **out, hutch_error **err)
{
    const struct hutch__engine *engine = call->engine;
    struct hutch__stored_sandbox stored = {
        .id = id,
        .engine = engine->name,
        .manifest_options = json_object_get(container->manifest, "config"),
        .manifest_is_trusted = engine->capabilities & HUTCH_ENGINE_ONLY_HUTCH_CREATES,
        .record = hutch__record_has_engine(record, engine->name) ? record->spec : NULL,
    };
    if (container->image && !container->manifest) {
        bool has_working_dir = container->working_dir && *container->working_dir;
        stored.image = container->image;
        stored.working_dir = has_working_dir ? container->working_dir : "/";
    }
    if (strcmp(hutch__container_name(engine, id).text, container->name) != 0)
        stored.name = container->name;
    int r = hutch__spec_reopen(&stored, config, out, err);
    if (r != HUTCH_ESTATE)
        return r;
    /* A sandbox with a damaged manifest must still open, so that it can be listed and destroyed. A
     * start reads the manifest again, and reports the damage. */
    hutch__error_clear(err);
    stored.manifest_options = NULL;
    return hutch__spec_reopen(&stored, config, out, err);
}

/* The state of hutch_sandbox_open() while it looks for the container that has `wanted_id`. */
struct search {
    const char *wanted_id;
    const hutch_config *config;
    struct hutch__spec *given; /* the caller's config alone */
    struct hutch__spec *spec;  /* the spec that `call` points to */
    struct hutch__call call;
    struct hutch__record record;       /* of `wanted_id`, if it led straight to the container */
    struct hutch__container_name name; /* empty until the container is found */
    struct hutch__container container; /* its `document` is NULL if it is damaged */
    hutch_error *listing_error;        /* about a container that may be the wanted one */
};

static void search_clear(struct search *search)
{
    hutch__spec_free(search->given);
    hutch__spec_free(search->spec);
    hutch__record_clear(&search->record);
    hutch_error_free(search->listing_error);
    hutch__container_clear(&search->container);
}

static bool is_found(const struct search *search)
{
    return search->name.text[0] != '\0';
}

/* Gives `search->call` its engine: the caller's, or else the record's, or else the default. */
static int choose_engine(struct search *search, const struct hutch__record *record,
                         hutch_error **err)
{
    struct hutch__stored_sandbox stored = { .engine = record->engine, .record = record->spec };
    hutch__spec_free(HUTCH_TAKE(search->spec));
    HUTCH_TRY(hutch__spec_reopen(&stored, search->config, &search->spec, err));
    search->call.spec = search->spec;
    return hutch__engine_choose(search->spec, &search->call.engine, err);
}

/* Looks up the container `name`, and makes it the search's result if it has the wanted id. With
 * `any_id`, its id does not matter. */
static int try_name(struct search *search, const char *name, bool any_id, hutch_error **err)
{
    const struct hutch__engine *engine = search->call.engine;
    struct hutch__container_name valid = hutch__container_name(engine, name);
    if (strcmp(valid.text, name) != 0)
        return 0;
    hutch__container_clear(&search->container);
    int r = engine->find(&search->call, name, &search->container, err);
    if (r == HUTCH_ESTATE) {
        /* A damaged container counts as found, so that it can be destroyed. Other calls report the
         * damage. */
        hutch__error_clear(err);
        hutch__container_clear(&search->container);
        search->name = valid;
        return 0;
    }
    const char *id = hutch__container_sandbox_id(&search->container);
    if (r == 0 && hutch__container_exists(&search->container) &&
        (any_id || (id && strcmp(id, search->wanted_id) == 0)))
        search->name = valid;
    return r;
}

static int try_record(struct search *search, hutch_error **err)
{
    const struct hutch__call *call = &search->call;
    const struct hutch__spec *given = search->given;
    HUTCH_AUTO_RECORD(record);
    HUTCH_TRY(hutch__record_read(call->home.text, search->wanted_id, &record, err));
    if (!record.document)
        return 0;
    if (hutch__spec_was_given(given, &given->engine) &&
        !hutch__record_has_engine(&record, given->engine))
        return 0;
    const char *name = record.container_name;
    HUTCH_TRY(choose_engine(search, &record, err));
    HUTCH_TRY(try_name(search, name, false, err));
    if (is_found(search)) {
        search->record = record;
        record = (struct hutch__record){ 0 };
        return 0;
    }
    /* The record is stale, unless another process is creating its container right now. So take the
     * container's lock and look again. */
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, hutch__container_name(call->engine, name).text, err));
    HUTCH_TRY(try_name(search, name, false, err));
    if (!is_found(search))
        hutch__record_remove(call, search->wanted_id, name);
    return 0;
}

static int try_listed(void *context, const struct hutch__container *container, hutch_error **err)
{
    struct search *search = context;
    const char *id = hutch__container_sandbox_id(container);
    if (container->error)
        hutch__error_copy(&search->listing_error, container->error);
    if (is_found(search) || !id || strcmp(id, search->wanted_id) != 0)
        return 0;
    return try_name(search, container->name, false, err);
}

/* Searches the containers' labels for the id. This finds a sandbox that has no record, such as one
 * that Mastra's provider created. */
static int try_labels(struct search *search, hutch_error **err)
{
    const struct hutch__call *call = &search->call;
    HUTCH_TRY(choose_engine(search, &(struct hutch__record){ 0 }, err));
    const struct hutch__engine *engine = call->engine;
    /* Try the name that follows from the id first, because listing thousands of containers is
     * slow. */
    struct hutch__container_name default_name = hutch__container_name(engine, search->wanted_id);
    HUTCH_TRY(try_name(search, default_name.text, false, err));
    if (!is_found(search))
        HUTCH_TRY(engine->list(call, try_listed, search, err));
    if (is_found(search))
        return 0;
    /* The caller may have given a container's name in the place of an id. */
    return try_name(search, engine->name_container ? default_name.text : search->wanted_id, true,
                    err);
}

static int fail_not_found(const struct search *search, hutch_error **err)
{
    const struct hutch__engine *engine = search->call.engine;
    if (search->listing_error) {
        int r = hutch__error_copy(err, search->listing_error);
        return hutch__wrap(err, r, "cannot tell whether sandbox '%.200s' exists",
                           search->wanted_id);
    }
    /* A destroy that was killed may have left files behind. */
    if (engine->remove_leftovers)
        engine->remove_leftovers(&search->call);
    HUTCH_AUTO_BUF struct hutch__buf remedy = { 0 };
    if (hutch__orphans_find(&search->call, search->wanted_id, &remedy))
        return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_SANDBOX,
                                   "there is no sandbox '%.200s' on the %s engine, but its review "
                                   "volumes are kept, with any unapplied changes; %s",
                                   search->wanted_id, engine->name, hutch__buf_text(&remedy));
    bool has_namespaces = engine->capabilities & HUTCH_ENGINE_HAS_NAMESPACES;
    return hutch__fail_because(
        err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_SANDBOX,
        "there is no sandbox '%.200s' on the %s engine%s; `hutch list` shows those that exist",
        search->wanted_id, engine->name, has_namespaces ? ", in this namespace and context" : "");
}

static int find_container(struct search *search, hutch_error **err)
{
    HUTCH_TRY(try_record(search, err));
    if (!is_found(search))
        HUTCH_TRY(try_labels(search, err));
    if (!is_found(search))
        return fail_not_found(search, err);
    if (hutch__container_exists(&search->container) &&
        !hutch__container_sandbox_id(&search->container))
        return hutch__fail(err, HUTCH_ENOT_OWNED,
                           "the container '%s' lacks a sandbox's labels, so hutch leaves it alone; "
                           "`hutch list` shows the sandboxes",
                           search->name.text);
    search->container.name = search->name.text;
    return 0;
}

static int prepare_search(struct search *search, const hutch_sandbox_options *options,
                          hutch_error **err)
{
    hutch_sandbox_options callbacks;
    HUTCH_TRY(hutch__sized_copy(&callbacks, sizeof(callbacks), options, err));
    search->call.on_warning = callbacks.on_warning;
    search->call.warning_data = callbacks.user_data;
    HUTCH_TRY(hutch__spec_new(search->config, &search->given, err));
    HUTCH_TRY(
        hutch__spec_check_openable(search->given, callbacks.flags & HUTCH_SANDBOX_PERMANENT, err));
    struct hutch__path home;
    HUTCH_TRY(hutch__home_locate(&home, err));
    return hutch__call_prepare(&search->call, home.text, err);
}

int hutch_sandbox_open(hutch_sandbox **out, const char *id, const hutch_config *config,
                       const hutch_sandbox_options *options, hutch_error **err)
{
    if (!id || !hutch__is_id(id))
        return hutch__fail(err, HUTCH_EINVALID, "a sandbox's id is 1 to 1024 bytes of text");
    HUTCH_CLEANUP(search_clear) struct search search = { .wanted_id = id, .config = config };
    HUTCH_TRY(prepare_search(&search, options, err));
    HUTCH_TRY(find_container(&search, err));

    const char *true_id = hutch__container_sandbox_id(&search.container);
    if (!true_id)
        true_id = id;
    if (!search.record.document)
        HUTCH_TRY(hutch__record_read(search.call.home.text, true_id, &search.record, err));
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_TRY(hutch__spec_of_container(&search.call, &search.container, true_id, &search.record,
                                       config, &spec, err));
    if (hutch__spec_was_given(spec, &spec->idle_timeout_ms))
        HUTCH_TRY(hutch__spec_check_guest_features(spec, err));
    HUTCH_TRY(hutch__sandbox_make(out, search.call.engine, HUTCH_TAKE(spec), search.name.text,
                                  options, err));
    (*out)->opened = true;
    snprintf((*out)->opened_hash, sizeof((*out)->opened_hash), "%s",
             hutch__container_config_hash(&search.container));
    (*out)->lacks_fence = hutch__container_lacks_fence(&search.container);
    (*out)->status = search.container.running ? HUTCH_STATUS_RUNNING : HUTCH_STATUS_STOPPED;
    return 0;
}
