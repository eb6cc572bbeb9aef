/* Starting a sandbox: connect to its container, restart that container, or create one.
 * hutch_sandbox_start(), at the end of the file, is the place to begin reading. */
#include <string.h>

#include "base/cancel.h"
#include "checkpoint/review_changes.h"
#include "egress/fence.h"
#include "egress/files.h"
#include "link/exchange.h"
#include "sandbox/fork.h"
#include "sandbox/mounts/secret_files.h"
#include "sandbox/mounts/state_guard.h"
#include "sandbox/owner_lock.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"
#include "sandbox/review/reviews.h"
#include "sandbox/session.h"
#include "sandbox/start/steps.h"
#include "sandbox/volumes.h"
#include "transport/exec_transport.h"

/* How a start retries when another program has just taken the container's name. */
enum {
    NAME_CONFLICT_ATTEMPTS = 10,
    NAME_CONFLICT_PAUSE_MS = 200,
};

static void start_clear(struct hutch__start *start)
{
    hutch__container_clear(&start->container);
    hutch__route_clear(&start->route);
    hutch_error_free(start->link_error);
    hutch_error_free(start->warning);
    json_decref(start->restrictions);
    hutch__lock_release(&start->id_lock);
}

static int find_container(struct hutch__start *start, hutch_error **err)
{
    HUTCH_TRY(hutch__sandbox_find_container(start->sandbox, &start->call, &start->container, err));
    json_decref(HUTCH_TAKE(start->restrictions));
    HUTCH_TRY(hutch__fork_inherit(start->sandbox, &start->call, &start->container,
                                  &start->restrictions, err));
    start->call.spec = start->sandbox->spec;
    return hutch__check_same_config(start->sandbox, &start->container, err);
}

/* An engine that restarts containers by itself may have begun a boot that has no owner yet. If this
 * object is an owner, it connects as one, so that such a boot also ends with it. */
static unsigned reconnect_flags(const struct hutch__start *start)
{
    bool is_owned = start->call.engine->capabilities & HUTCH_ENGINE_RESTARTS_BY_ITSELF &&
                    hutch__owner_is(start->sandbox) &&
                    hutch__record_says_ephemeral(&start->call, &start->container);
    return is_owned ? HUTCH_CONNECT_OWNED : 0;
}

/* The fast path to a running container. A failure to connect is not an error here, because without
 * the lock it may only mean that someone else is stopping the container. */
static int try_connect_without_lock(struct hutch__start *start, hutch_error **err)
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

/* Whether a client on another machine may be using the container. */
static bool may_be_in_use(const struct hutch__start *start, const struct hutch__call *call)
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
static void undo_start(const struct hutch__start *start)
{
    const hutch_sandbox *sandbox = start->sandbox;
    struct hutch__call call = start->call;
    call.cancel = NULL;
    bool removes = start->outcome == HUTCH_CREATED && call.spec->delete_on_destroy;
    if (call.engine->capabilities & HUTCH_ENGINE_HAS_OTHER_CLIENTS && may_be_in_use(start, &call))
        return;
    if (call.engine->stop(&call, &start->container, 0, NULL) < 0 || !removes)
        return;
    if (start->has_made_clones)
        hutch__reviews_remove(&call, sandbox->container_name);
    if (call.engine->remove(&call, &start->container, NULL) < 0)
        return;
    hutch__review_changes_leave_all(&call, sandbox->container_name);
    hutch__record_remove(&call, hutch_sandbox_id(sandbox), sandbox->container_name);
    hutch__egress_remove_files(&call, sandbox->container_name);
}

static int update_record(const struct hutch__start *start, hutch_error **err)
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

static int attach_to_gateway(struct hutch__start *start, hutch_error **err)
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

static int set_up_session(struct hutch__start *start, bool has_just_booted, unsigned flags,
                          hutch_error **err)
{
    /* A sandbox that has become permanent must no longer stop with its owner. Every start tells the
     * guest so again, because the start that changed the record may have been killed before it told
     * the guest. */
    if (!has_just_booted && hutch__sandbox_makes_permanent(start->sandbox) &&
        hutch__container_has_ephemeral_label(&start->container))
        flags |= HUTCH_SESSION_DISOWN;
    HUTCH_TRY(hutch__session_set_up(&start->call, &start->container, &start->route, flags, err));
    return hutch__spec_has_gateway(start->call.spec) ? attach_to_gateway(start, err) : 0;
}

static int update_running(struct hutch__start *start, hutch_error **err)
{
    bool changed = !hutch__record_is_current(start->sandbox, &start->call, &start->container);
    HUTCH_TRY(update_record(start, err));
    return set_up_session(start, false, changed ? HUTCH_SESSION_CHANGED : 0, err);
}

/* A restart brings in the host's later edits, and a call by id may take a secret's value from its
 * variables. */
static int check_secret_files_by_id(const struct hutch__start *start, hutch_error **err)
{
    const struct hutch__spec *spec = start->call.spec;
    if (!start->sandbox->opened || !spec->secrets.host_count)
        return 0;
    json_auto_t *values =
        hutch__gateway_client_find_values(&start->sandbox->gateway, spec, &start->container);
    return values ? hutch__secret_files_check(spec, values, err) : hutch__fail_memory(err);
}

static int prepare_restart(const struct hutch__start *start, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    const json_t *manifest = start->container.manifest;
    HUTCH_TRY(check_secret_files_by_id(start, err));
    HUTCH_TRY(hutch__volumes_recheck(manifest, call->home.text, err));
    HUTCH_TRY(hutch__state_guard_recheck(call, start->sandbox->home.text, manifest, err));
    return hutch__reviews_prepare_restart(call, &start->container, err);
}

static int start_with_lock(struct hutch__start *start, hutch_error **err)
{
    struct hutch__container *container = &start->container;
    start->outcome = HUTCH_CONNECTED;
    HUTCH_TRY(find_container(start, err));
    if (container->running) {
        int r = hutch__start_connect(start, reconnect_flags(start), err);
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
        HUTCH_TRY(prepare_restart(start, err));
    else
        HUTCH_TRY(hutch__start_create(start, err));
    start->has_booted = true;
    int r = update_record(start, err);
    if (r == 0)
        r = hutch__start_boot(start, err);
    if (r == 0)
        r = set_up_session(start, true, 0, err);
    if (r < 0)
        undo_start(start);
    return r;
}

static int start_container(struct hutch__start *start, hutch_error **err)
{
    const hutch_sandbox *sandbox = start->sandbox;
    HUTCH_AUTO_RECORD(record);
    HUTCH_TRY(hutch__record_read(start->call.home.text, hutch_sandbox_id(sandbox), &record, err));
    /* The fast path costs a call to the engine, and with no record there is seldom a container. */
    if (record.document || sandbox->opened)
        HUTCH_TRY(try_connect_without_lock(start, err));
    if (hutch__route_exists(&start->route))
        return set_up_session(start, false, 0, err);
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
static bool is_still_connected(hutch_sandbox *sandbox, struct hutch__start *start)
{
    HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
    if (route.link)
        return hutch__link_answers(route.link);
    return route.exec_container.document && find_container(start, NULL) == 0 &&
           start->container.running && strcmp(start->container.id, route.exec_container.id) == 0;
}

/* Whether this start begins a new client's work in a sandbox that was left running. Such a client
 * gets the host's later edits, as it would if the sandbox had stopped. A call by id, or an object
 * that connects again, joins work that is under way, and must not change its files. */
static bool begins_new_work(const struct hutch__start *start)
{
    const hutch_sandbox *sandbox = start->sandbox;
    bool joins = sandbox->opened || sandbox->has_started ||
                 sandbox->callbacks.flags & HUTCH_SANDBOX_NO_CREATE;
    return !joins && !start->has_booted;
}

/* Leaves *outcome unchanged if the object was already connected. */
static int start_in_transition(hutch_sandbox *sandbox, bool may_boot, hutch_outcome *outcome,
                               hutch_error **warning, const hutch_cancel *cancel, hutch_error **err)
{
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED)
        return hutch__fail(err, HUTCH_EDESTROYED, "this object destroyed it; make a new one");
    HUTCH_CLEANUP(start_clear)
    struct hutch__start start = { .sandbox = sandbox,
                                  .may_boot = may_boot,
                                  .outcome = HUTCH_CONNECTED };
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &start.call, err));
    if (is_still_connected(sandbox, &start))
        return 0;
    hutch__sandbox_set_status(sandbox, HUTCH_STATUS_STARTING);
    /* This comes before the options are compared, so that nothing is recreated in vain. */
    if (may_boot && !sandbox->opened)
        HUTCH_TRY(hutch__secret_files_check(start.call.spec, sandbox->gateway.values, err));
    HUTCH_TRY(start_container(&start, err));
    if (begins_new_work(&start))
        HUTCH_TRY(hutch__reviews_refresh_running(&start.call, &start.container, err));
    hutch__sandbox_set_route(sandbox, &start.route);
    sandbox->has_started = true;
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
