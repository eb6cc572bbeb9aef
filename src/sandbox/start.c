/* Starting a sandbox: connect to its container, restart that container, or create one.
 * hutch_sandbox_start(), at the end of the file, is the place to begin reading. */
#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "base/digest.h"
#include "checkpoint/checkpoint.h"
#include "config/checks.h"
#include "config/secrets.h"
#include "config/stored.h"
#include "egress/fence.h"
#include "egress/files.h"
#include "egress/gateway.h"
#include "sandbox/fork.h"
#include "sandbox/owner_lock.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"
#include "sandbox/session.h"
#include "sandbox/volumes.h"
#include "state/lock.h"
#include "transport/exec_transport.h"
#include "wire/fence.h"

/* How a start retries when another program has just taken the container's name. */
enum {
    NAME_CONFLICT_ATTEMPTS = 10,
    NAME_CONFLICT_PAUSE_MS = 200,
};

/* The state of one start, from finding the container until there is a route to it. */
struct start {
    hutch_sandbox *sandbox;
    bool may_boot; /* otherwise it only connects to a container that is running */
    struct hutch__call call;
    struct hutch__container container;
    struct hutch__route route;
    hutch_error *link_error;    /* why the link failed; once set, this boot gets no second try */
    struct hutch__lock id_lock; /* held from refuse_second_name() until the start ends */
    json_t *restrictions;       /* inherited from a checkpoint (see fork.h); may be NULL */
    hutch_error *warning;       /* for the caller, once the start has succeeded */
    hutch_outcome outcome;
};

static void start_clear(struct start *start)
{
    hutch__container_clear(&start->container);
    hutch__route_clear(&start->route);
    hutch_error_free(start->link_error);
    hutch_error_free(start->warning);
    json_decref(start->restrictions);
    hutch__lock_release(&start->id_lock);
}

static int find_container(struct start *start, hutch_error **err)
{
    HUTCH_TRY(hutch__sandbox_find_container(start->sandbox, &start->call, &start->container, err));
    json_decref(HUTCH_TAKE(start->restrictions));
    HUTCH_TRY(hutch__fork_inherit(start->sandbox, &start->call, &start->container,
                                  &start->restrictions, err));
    start->call.spec = start->sandbox->spec;
    return hutch__check_same_config(start->sandbox, &start->container, err);
}

static bool exec_may_still_work(int code)
{
    return code == HUTCH_EENGINE_FAILED || code == HUTCH_ELINK_LOST || code == HUTCH_EDEADLINE;
}

/* An engine that restarts containers by itself may have begun a boot that has no owner yet. If this
 * object is an owner, it connects as one, so that such a boot also ends with it. */
static unsigned reconnect_flags(const struct start *start)
{
    bool is_owned = start->call.engine->capabilities & HUTCH_ENGINE_RESTARTS_BY_ITSELF &&
                    hutch__owner_is(start->sandbox) &&
                    hutch__record_says_ephemeral(&start->call, &start->container);
    return is_owned ? HUTCH_CONNECT_OWNED : 0;
}

/* The fast path to a running container. A failure to connect is not an error here, because without
 * the lock it may only mean that someone else is stopping the container. */
static int try_connect_without_lock(struct start *start, hutch_error **err)
{
    HUTCH_TRY(find_container(start, err));
    if (!start->container.running ||
        !hutch__record_is_current(start->sandbox, &start->call, &start->container))
        return 0;
    if (start->call.spec->wants_exec_transport) {
        /* An `exec` fails unless the fence is up, and only a start with the lock can mend that. */
        if (!hutch__container_has_fence(&start->container) ||
            hutch__exec_transport_boot_id(&start->call, &start->container))
            hutch__route_by_exec(&start->container, &start->route);
        return 0;
    }
    HUTCH_AUTO(hutch_error) problem = NULL;
    /* Remember a timeout, so that the attempt under the lock does not wait that long again. */
    if (hutch__route_by_link(&start->call, &start->container, reconnect_flags(start), &start->route,
                             &problem) == HUTCH_EDEADLINE)
        start->link_error = HUTCH_TAKE(problem);
    return 0;
}

static int connect_by_exec(struct start *start, unsigned flags, hutch_error **err)
{
    hutch_sandbox *sandbox = start->sandbox;
    if (flags & HUTCH_CONNECT_OWNED)
        hutch__child_clear(&sandbox->keepalive);
    int r = hutch__exec_transport_prepare(&start->call, &start->container, flags,
                                          &sandbox->keepalive, err);
    if (r == HUTCH_EENGINE_FAILED)
        r = hutch__wrap(err, r, "the transport 'exec' needs a shell");
    if (r == HUTCH_EENGINE_FAILED && start->link_error)
        return hutch__wrap(err, r, "no guest runs in it (%s)",
                           hutch_error_message(start->link_error));
    HUTCH_TRY(r);
    hutch__route_by_exec(&start->container, &start->route);
    return 0;
}

/* An engine may have `exec` only to start the guest, and refuse to run commands that way. */
static bool has_exec_transport(const struct hutch__engine *engine)
{
    return engine->exec && !hutch__engine_support(engine, "transport")->refusal;
}

/* Tries the link, and then the transport 'exec' if the engine has that. */
static int open_route(struct start *start, unsigned flags, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    if (!start->link_error && !call->spec->wants_exec_transport &&
        hutch__route_by_link(call, &start->container, flags, &start->route, &start->link_error) ==
            0)
        return 0;
    if (start->link_error && (!has_exec_transport(call->engine) ||
                              !exec_may_still_work(hutch_error_code(start->link_error))))
        return hutch__error_copy(err, start->link_error);
    return connect_by_exec(start, flags, err);
}

/* Fails with HUTCH_ELINK_LOST if the container turns out not to be running, or if it runs without
 * its fence because something other than hutch has started it. */
static int connect_to_container(struct start *start, unsigned flags, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    HUTCH_AUTO(hutch_error) error = NULL;
    int r = open_route(start, flags, &error);
    if (r == 0)
        return 0;
    if (strstr(hutch_error_message(error), HUTCH_FENCE_MISSING))
        return hutch__fail(err, HUTCH_ELINK_LOST, HUTCH_FENCE_MISSING);
    hutch__error_copy(err, error);
    if (r != HUTCH_EENGINE_FAILED || !has_exec_transport(call->engine))
        return r;
    HUTCH_AUTO_CONTAINER(current);
    if (call->engine->find(call, start->container.name, &current, NULL) == 0 && !current.running)
        return hutch__fail(err, HUTCH_ELINK_LOST, "it has stopped");
    return r;
}

/* Refuses to create a container if one with this id exists under another name or in another
 * namespace. `hutch exec ID` could not tell which of them was meant. */
static int refuse_second_name(struct start *start, hutch_error **err)
{
    const char *id = hutch_sandbox_id(start->sandbox);
    const struct hutch__call *call = &start->call;
    struct hutch__hex digest = hutch__sha256(id, strlen(id));
    char lock_name[sizeof("_id-") + sizeof(digest.text)];
    snprintf(lock_name, sizeof(lock_name), "_id-%s", digest.text);
    HUTCH_TRY(hutch__call_lock(call, &start->id_lock, lock_name, err));
    HUTCH_AUTO_RECORD(record);
    HUTCH_TRY(hutch__record_read(call->home.text, id, &record, err));
    if (!hutch__record_has_engine(&record, call->engine->name))
        return 0;
    HUTCH_AUTO(hutch__spec) recorded_spec = NULL;
    HUTCH_TRY(hutch__spec_with_location(call->spec, record.spec, &recorded_spec, err));
    struct hutch__call recorded_call = *call;
    recorded_call.spec = recorded_spec;
    HUTCH_AUTO_CONTAINER(other);
    HUTCH_TRY(call->engine->find(&recorded_call, record.container_name, &other, err));
    const char *other_id = hutch__container_sandbox_id(&other);
    if (!other_id || strcmp(other_id, id) != 0)
        return 0;
    if (!hutch__spec_same_location(record.spec, call->spec))
        return hutch__fail(
            err, HUTCH_ECONFIG_MISMATCH,
            "it exists in another namespace or context; give those that `hutch info` "
            "shows, or choose another id");
    return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                       "it exists with the name '%s'; `hutch start %s` starts it as it is, and to "
                       "rename it you must destroy it and create it again",
                       other.name, other.name);
}

/* The record and the owner's lock file are made before the container. If this process is killed,
 * the engine may still create the container, and prune needs both files to see that it was
 * abandoned. */
static int create_ephemeral(struct start *start, const struct hutch__call *call,
                            const struct hutch__create_request *request, hutch_error **err)
{
    hutch_sandbox *sandbox = start->sandbox;
    const char *id = hutch_sandbox_id(sandbox);
    HUTCH_AUTO_RECORD(earlier);
    HUTCH_TRY(hutch__record_read(call->home.text, id, &earlier, err));
    int r = hutch__record_create(sandbox, call, err);
    if (r == 0)
        r = hutch__owner_become(sandbox, call, err);
    if (r == 0)
        r = hutch__checkpoint_create_container(call, request, &start->container, err);
    if (r == 0)
        return 0;
    hutch__close(&sandbox->owner_lock);
    /* After a cancel or a timeout, the engine may still create the container. The record then
     * stays, so that prune can remove both. */
    bool may_yet_appear = (r == HUTCH_ECANCELLED || r == HUTCH_EDEADLINE) &&
                          !(call->engine->capabilities & HUTCH_ENGINE_ONLY_HUTCH_CREATES);
    if (may_yet_appear && !earlier.document)
        return r;
    hutch__record_remove(call, id, sandbox->container_name);
    /* The earlier record may belong to a sandbox with the same id on another engine. */
    if (earlier.document)
        hutch__record_save(call->home.text, id, earlier.document, NULL);
    return r;
}

static int make_manifest(const struct start *start, json_t **out, hutch_error **err)
{
    const struct hutch__spec *spec = start->call.spec;
    json_t *sources = NULL;
    HUTCH_TRY(hutch__volumes_resolve(&start->call, &sources, err));
    const char *seed = NULL;
    if (start->call.engine->checkpoints)
        seed = spec->seed_checkpoint_name ? spec->seed_checkpoint_name : "";
    *out = json_pack("{so so sO*}", "config", hutch__spec_manifest_options(spec), "sources",
                     sources, "restrictions", start->restrictions);
    hutch__json_set_text(out, "seed", seed);
    if (hutch__spec_needs_fence(spec))
        hutch__json_merge(out, json_pack("{s{}}", "fence"));
    if (spec->secrets.host_count)
        return hutch__gateway_client_extend_manifest(&start->sandbox->gateway, out, err);
    return *out ? 0 : hutch__fail_memory(err);
}

static int ask_engine_to_create(struct start *start, const struct hutch__create_request *request,
                                hutch_error **err)
{
    struct hutch__call call = start->call;
    HUTCH_AUTO(hutch__spec) with_placeholders = NULL;
    if (call.spec->secrets.host_count) {
        const char *salt = hutch__json_string(request->manifest, "secretSalt");
        HUTCH_TRY(hutch__spec_with_placeholders(call.spec, salt, &with_placeholders, err));
        call.spec = with_placeholders;
        HUTCH_TRY(hutch__gateway_write_trust(&call, request->name, err));
    }
    if (hutch__sandbox_makes_permanent(start->sandbox))
        return hutch__checkpoint_create_container(&call, request, &start->container, err);
    return create_ephemeral(start, &call, request, err);
}

static int create_container(struct start *start, hutch_error **err)
{
    hutch_sandbox *sandbox = start->sandbox;
    const struct hutch__call *call = &start->call;
    if (sandbox->opened)
        return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_SANDBOX,
                                   "it no longer exists; create it with `hutch start`");
    HUTCH_TRY(refuse_second_name(start, err));
    HUTCH_TRY(hutch__spec_check_creation(call->spec, call->engine->name, err));
    HUTCH_TRY(hutch__fence_check(call, err));
    json_auto_t *manifest = NULL;
    HUTCH_TRY(make_manifest(start, &manifest, err));
    json_auto_t *labels = hutch__ownership_labels(sandbox);
    if (!labels)
        return hutch__fail_memory(err);
    struct hutch__create_request request = { .name = sandbox->container_name,
                                             .labels = labels,
                                             .manifest = manifest };
    /* An earlier container of this name may have been deleted without hutch. */
    hutch__egress_remove_files(call, request.name);
    int r = ask_engine_to_create(start, &request, err);
    if (r < 0)
        hutch__egress_remove_files(call, request.name);
    else
        start->outcome = HUTCH_CREATED;
    return r;
}

static int fail_with_exit_log(const struct start *start, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf log = { 0 };
    start->call.engine->read_exit_log(&start->call, &start->container, &log);
    while (log.length && strchr("\r\n", log.data[log.length - 1]))
        log.data[--log.length] = '\0';
    return hutch__fail(err, HUTCH_EENGINE_FAILED, "%s",
                       log.length ? log.data
                                  : "it stopped before it was ready, and gave no reason; run "
                                    "`hutch doctor`");
}

/* The fence is installed while the link is made, since each takes a slow call to the engine.
 * Nothing in the container begins before the fence is up. */
static int fence_and_connect(struct start *start, unsigned flags, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    struct hutch__container *container = &start->container;
    if (!call->engine->begin_fence || !hutch__container_has_fence(container))
        return connect_to_container(start, flags, err);
    HUTCH_AUTO_CHILD(installer);
    HUTCH_TRY(call->engine->begin_fence(call, container, &installer, err));
    container->is_being_fenced = true;
    int r = connect_to_container(start, flags, err);
    container->is_being_fenced = false;
    start->route.exec_container.is_being_fenced = false;
    return call->engine->finish_fence(call, container, &installer, r, err);
}

static int boot_container(struct start *start, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    struct hutch__container *container = &start->container;
    const char *id = hutch_sandbox_id(start->sandbox);
    bool is_ephemeral;
    HUTCH_TRY(hutch__record_read_ephemeral(call, container, &is_ephemeral, err));
    bool owned = is_ephemeral && start->sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL;
    if (owned)
        HUTCH_TRY(hutch__owner_become(start->sandbox, call, err));
    /* Otherwise prune would take this boot for one that a dead owner left running. */
    if (is_ephemeral && !owned)
        hutch__owner_note_unowned_boot(call, id);
    /* The host's own roots may have changed since the last boot. */
    if (call->spec->secrets.host_count && start->outcome != HUTCH_CREATED)
        HUTCH_TRY(hutch__gateway_write_trust(call, container->name, err));
    struct hutch__transport transport = { .relay = HUTCH_NO_CHILD };
    HUTCH_TRY(call->engine->start(call, container, owned, &transport, err));
    container->running = true;
    hutch__error_clear(&start->link_error);
    unsigned flags = HUTCH_CONNECT_BOOT;
    if (owned)
        flags |= HUTCH_CONNECT_OWNED;
    if (start->outcome == HUTCH_CREATED)
        flags |= HUTCH_CONNECT_CREATED;
    int r;
    /* Some engines give a transport to the guest as they start the container. */
    if (transport.relay.out >= 0)
        r = hutch__link_open(&start->route.link, &transport, call->timeout_ms, call->cancel, err);
    else
        r = fence_and_connect(start, flags, err);
    return r == HUTCH_ELINK_LOST ? fail_with_exit_log(start, err) : r;
}

/* Whether a client on another machine may be using the container. */
static bool may_be_in_use(const struct start *start, const struct hutch__call *call)
{
    HUTCH_AUTO_CONTAINER(current);
    if (start->outcome != HUTCH_CREATED)
        return true;
    return !hutch__container_has_ephemeral_label(&start->container) &&
           (call->engine->find(call, start->container.name, &current, NULL) < 0 || current.running);
}

/* Stops the container after a failed start. It also deletes it if this start created it, unless
 * `deleteOnDestroy` is off. This cannot be cancelled, since a cancel is one of the failures that it
 * cleans up after. */
static void undo_start(const struct start *start)
{
    const hutch_sandbox *sandbox = start->sandbox;
    struct hutch__call call = start->call;
    call.cancel = NULL;
    bool removes = start->outcome == HUTCH_CREATED && call.spec->delete_on_destroy;
    if (call.engine->capabilities & HUTCH_ENGINE_HAS_OTHER_CLIENTS && may_be_in_use(start, &call))
        return;
    if (call.engine->stop(&call, &start->container, 0, NULL) < 0 || !removes ||
        call.engine->remove(&call, &start->container, NULL) < 0)
        return;
    hutch__record_remove(&call, hutch_sandbox_id(sandbox), sandbox->container_name);
    hutch__egress_remove_files(&call, sandbox->container_name);
}

static int update_record(const struct start *start, hutch_error **err)
{
    const hutch_sandbox *sandbox = start->sandbox;
    const struct hutch__call *call = &start->call;
    const struct hutch__container *container = &start->container;
    bool becomes_permanent = false;
    if (hutch__sandbox_makes_permanent(sandbox))
        HUTCH_TRY(hutch__record_read_ephemeral(call, container, &becomes_permanent, err));
    if (becomes_permanent && call->engine->make_permanent)
        HUTCH_TRY(call->engine->make_permanent(call, container, err));
    HUTCH_TRY(hutch__record_update(sandbox, call, container, err));
    if (becomes_permanent)
        hutch__owner_forget(call, hutch_sandbox_id(sandbox));
    return 0;
}

static int attach_to_gateway(struct start *start, hutch_error **err)
{
    struct hutch__link *link = start->route.link;
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = hutch__gateway_client_attach(&start->sandbox->gateway, &start->call, &start->container,
                                         link, &start->warning, &problem);
    /* If the sandbox has just stopped, the next call starts it again. */
    if (r == 0 || (r != HUTCH_ECANCELLED && !hutch__link_answers(link)))
        return 0;
    return hutch__error_copy(err, problem);
}

static int set_up_session(struct start *start, unsigned flags, hutch_error **err)
{
    /* A sandbox that has become permanent must no longer stop with its owner. Every start tells the
     * guest so again, because the start that changed the record may have been killed before it told
     * the guest. */
    if (!(flags & HUTCH_SESSION_BOOTED) && hutch__sandbox_makes_permanent(start->sandbox) &&
        hutch__container_has_ephemeral_label(&start->container))
        flags |= HUTCH_SESSION_DISOWN;
    HUTCH_TRY(hutch__session_set_up(&start->call, &start->container, &start->route, flags, err));
    return hutch__spec_has_gateway(start->call.spec) ? attach_to_gateway(start, err) : 0;
}

static int update_running(struct start *start, hutch_error **err)
{
    bool changed = !hutch__record_is_current(start->sandbox, &start->call, &start->container);
    HUTCH_TRY(update_record(start, err));
    return set_up_session(start, changed ? HUTCH_SESSION_CHANGED : 0, err);
}

static int start_with_lock(struct start *start, hutch_error **err)
{
    struct hutch__container *container = &start->container;
    start->outcome = HUTCH_CONNECTED;
    HUTCH_TRY(find_container(start, err));
    if (container->running) {
        int r = connect_to_container(start, reconnect_flags(start), err);
        if (r != HUTCH_ELINK_LOST)
            return r < 0 ? r : update_running(start, err);
        hutch__error_clear(err);
    }
    if (!start->may_boot)
        return hutch__fail(err, HUTCH_ESTOPPED, "it is not running");
    /* Whoever only opened the sandbox may not have the values, and gets a warning instead. */
    if (!start->sandbox->opened)
        HUTCH_TRY(
            hutch__gateway_client_check_values(&start->sandbox->gateway, start->call.spec, err));
    /* The engine says that the container is running, but its guest has gone or its fence is
     * missing, so it must be restarted. */
    if (container->running) {
        HUTCH_TRY(start->call.engine->stop(&start->call, container, 0, err));
        container->running = false;
    }
    if (hutch__container_exists(container))
        HUTCH_TRY(hutch__volumes_recheck(container->manifest, start->call.home.text, err));
    else
        HUTCH_TRY(create_container(start, err));
    int r = update_record(start, err);
    if (r == 0)
        r = boot_container(start, err);
    if (r == 0)
        r = set_up_session(start, HUTCH_SESSION_BOOTED, err);
    if (r < 0)
        undo_start(start);
    return r;
}

static int start_container(struct start *start, hutch_error **err)
{
    const hutch_sandbox *sandbox = start->sandbox;
    HUTCH_AUTO_RECORD(record);
    HUTCH_TRY(hutch__record_read(start->call.home.text, hutch_sandbox_id(sandbox), &record, err));
    /* The fast path costs a call to the engine, and with no record there is seldom a container. */
    if (record.document || sandbox->opened)
        HUTCH_TRY(try_connect_without_lock(start, err));
    if (hutch__route_exists(&start->route))
        return set_up_session(start, 0, err);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(&start->call, &lock, start->sandbox->container_name, err));
    int r = start_with_lock(start, err);
    /* A program that does not share our locks may have just taken the name. */
    int max_attempts = start->call.engine->capabilities & HUTCH_ENGINE_ONLY_HUTCH_CREATES
                           ? 0
                           : NAME_CONFLICT_ATTEMPTS;
    for (int attempt = 0; r == HUTCH_EIN_USE && attempt < max_attempts; attempt++) {
        hutch__error_clear(err);
        hutch__lock_release(&start->id_lock);
        HUTCH_TRY(hutch__cancel_sleep(start->call.cancel, NAME_CONFLICT_PAUSE_MS, err));
        r = start_with_lock(start, err);
    }
    return r;
}

/* The transport 'exec' has no connection to test, so in that case this asks the engine whether the
 * same container is still running. */
static bool is_still_connected(hutch_sandbox *sandbox, struct start *start)
{
    HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
    if (route.link)
        return hutch__link_answers(route.link);
    return route.exec_container.document && find_container(start, NULL) == 0 &&
           start->container.running && strcmp(start->container.id, route.exec_container.id) == 0;
}

/* Leaves *outcome unchanged if the object was already connected. */
static int start_in_transition(hutch_sandbox *sandbox, bool may_boot, hutch_outcome *outcome,
                               hutch_error **warning, const hutch_cancel *cancel, hutch_error **err)
{
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED)
        return hutch__fail(err, HUTCH_EDESTROYED, "this object destroyed it; make a new one");
    HUTCH_CLEANUP(start_clear)
    struct start start = { .sandbox = sandbox, .may_boot = may_boot, .outcome = HUTCH_CONNECTED };
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &start.call, err));
    if (is_still_connected(sandbox, &start))
        return 0;
    hutch__sandbox_set_status(sandbox, HUTCH_STATUS_STARTING);
    HUTCH_TRY(start_container(&start, err));
    hutch__sandbox_set_route(sandbox, &start.route);
    sandbox->lacks_fence = hutch__container_lacks_fence(&start.container);
    *warning = HUTCH_TAKE(start.warning);
    hutch__fork_warn_of_unused_seed(&start.call, &start.container);
    if (!start.route.link && start.link_error)
        hutch__error_set(
            warning, HUTCH_EUNSUPPORTED, 0,
            "no guest runs in the sandbox (%s), so each command takes the slower transport 'exec'",
            hutch_error_message(start.link_error));
    *outcome = start.outcome;
    return 0;
}

static hutch_status status_after(int code, bool may_boot)
{
    if (code == 0)
        return HUTCH_STATUS_RUNNING;
    if (code == HUTCH_EDESTROYED)
        return HUTCH_STATUS_DESTROYED;
    return code == HUTCH_ESTOPPED && !may_boot ? HUTCH_STATUS_STOPPED : HUTCH_STATUS_ERROR;
}

static int start_or_connect(hutch_sandbox *sandbox, bool may_boot, hutch_outcome *outcome,
                            const hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_TRY(hutch__transition_begin(sandbox, cancel, err));
    hutch_outcome new_outcome = 0; /* stays 0 if the object was already connected */
    HUTCH_AUTO(hutch_error) warning = NULL;
    int r = start_in_transition(sandbox, may_boot, &new_outcome, &warning, cancel, err);
    hutch__transition_end(sandbox, status_after(r, may_boot));
    if (r < 0)
        return hutch__wrap(err, r, "cannot start sandbox '%.200s'", hutch_sandbox_id(sandbox));
    if (warning && sandbox->callbacks.on_warning)
        sandbox->callbacks.on_warning(sandbox->callbacks.user_data, hutch_error_message(warning));
    if (new_outcome && sandbox->callbacks.on_start)
        sandbox->callbacks.on_start(sandbox->callbacks.user_data, sandbox, new_outcome);
    if (outcome)
        *outcome = new_outcome ? new_outcome : HUTCH_CONNECTED;
    return 0;
}

int hutch__sandbox_reconnect(hutch_sandbox *sandbox, const hutch_cancel *cancel, hutch_error **err)
{
    return start_or_connect(sandbox, false, NULL, cancel, err);
}

int hutch_sandbox_start(hutch_sandbox *sandbox, hutch_outcome *outcome, hutch_cancel *cancel,
                        hutch_error **err)
{
    return start_or_connect(sandbox, true, outcome, cancel, err);
}
