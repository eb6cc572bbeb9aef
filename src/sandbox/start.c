/* Bringing a sandbox up: reuse its container, restart it, or create it. */
#include <string.h>

#include "base/cancel.h"
#include "base/digest.h"
#include "sandbox/attendance.h"
#include "sandbox/egress.h"
#include "sandbox/fork.h"
#include "sandbox/owner.h"
#include "sandbox/ownership.h"
#include "sandbox/plain.h"
#include "sandbox/record.h"
#include "sandbox/volumes.h"
#include "state/lock.h"

enum {
    RIVAL_ATTEMPTS = 10,
    RIVAL_PAUSE_MS = 200,
};

struct start {
    hutch_sandbox *sandbox;
    struct hutch__call call;
    struct hutch__container container;
    struct hutch__route route;
    hutch_error *no_guest;      /* why the link failed, once that is worth no second try */
    struct hutch__lock id_lock; /* from the check for a second name until the record says ours */
    json_t *restrictions;       /* of the checkpoint that it starts from; may be NULL */
    hutch_outcome outcome;
};

static void start_clear(struct start *start)
{
    hutch__container_clear(&start->container);
    hutch__route_clear(&start->route);
    hutch_error_free(start->no_guest);
    json_decref(start->restrictions);
    hutch__lock_release(&start->id_lock);
}

static int find(struct start *start, hutch_error **err)
{
    HUTCH_TRY(hutch__find_owned(start->sandbox, &start->call, &start->container, err));
    json_decref(HUTCH_TAKE(start->restrictions));
    HUTCH_TRY(hutch__fork_inherit(start->sandbox, &start->call, &start->container,
                                  &start->restrictions, err));
    start->call.options = start->sandbox->options;
    return hutch__check_same_config(start->sandbox, &start->container, err);
}

static bool is_guests_fault(int code)
{
    return code == HUTCH_EENGINE_FAILED || code == HUTCH_ELINK_LOST || code == HUTCH_EDEADLINE;
}

/* A cluster restarts a container by itself, and that must still end with its owner. */
static unsigned rejoining(const struct start *start)
{
    bool is_owned = start->call.engine->capabilities & HUTCH_ENGINE_IS_REMOTE &&
                    hutch__owner_is(start->sandbox) &&
                    hutch__record_says_ephemeral(&start->call, &start->container);
    return is_owned ? HUTCH_CONNECT_OWNED : 0;
}

/* Without the lock, a failure may only mean that someone else is stopping the container. */
static int join_quickly(struct start *start, hutch_error **err)
{
    HUTCH_TRY(find(start, err));
    if (!start->container.running ||
        !hutch__record_is_current(start->sandbox, &start->call, &start->container))
        return 0;
    if (hutch__wants_plain(start->call.options)) {
        hutch__route_plain(&start->container, &start->route);
        return 0;
    }
    HUTCH_AUTO(hutch_error) problem = NULL;
    if (hutch__route_by_link(&start->call, &start->container, rejoining(start), &start->route,
                             &problem) == HUTCH_EDEADLINE)
        start->no_guest = HUTCH_TAKE(problem);
    return 0;
}

static int fall_back(struct start *start, unsigned flags, hutch_error **err)
{
    hutch_sandbox *sandbox = start->sandbox;
    if (flags & HUTCH_CONNECT_OWNED)
        hutch__child_clear(&sandbox->tether);
    int r = hutch__plain_prepare(&start->call, &start->container, flags, &sandbox->tether, err);
    if (r == HUTCH_EENGINE_FAILED)
        r = hutch__wrap(err, r, "the transport 'exec' needs a shell");
    if (r == HUTCH_EENGINE_FAILED && start->no_guest)
        return hutch__wrap(err, r, "no guest runs in it (%s)",
                           hutch_error_message(start->no_guest));
    HUTCH_TRY(r);
    hutch__route_plain(&start->container, &start->route);
    return 0;
}

/* HUTCH_ELINK_LOST if the container turns out not to be running. */
static int reach(struct start *start, unsigned flags, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    int r = start->no_guest ? HUTCH_EDEADLINE : HUTCH_EENGINE_FAILED;
    if (!start->no_guest && !hutch__wants_plain(call->options))
        r = hutch__route_by_link(call, &start->container, flags, &start->route, &start->no_guest);
    if (r < 0 && (hutch__engine_support(call->engine, "transport")->refusal || !is_guests_fault(r)))
        return hutch__fail(err, r, "%s", hutch_error_message(start->no_guest));
    if (r < 0)
        r = fall_back(start, flags, err);
    if (r != HUTCH_EENGINE_FAILED)
        return r;
    HUTCH_AUTO_CONTAINER(now);
    bool stopped = call->engine->find(call, start->container.name, &now, NULL) == 0 && !now.running;
    return !stopped ? r : hutch__fail(err, HUTCH_ELINK_LOST, "it has stopped");
}

/* One id under two names, or in two namespaces, would leave `hutch exec ID` to guess. */
static int refuse_second_name(struct start *start, hutch_error **err)
{
    const char *id = hutch_sandbox_id(start->sandbox);
    const struct hutch__call *call = &start->call;
    HUTCH_TRY(hutch__call_lock(call, &start->id_lock,
                               hutch__path("_id-%s", hutch__sha256(id, strlen(id)).text).text,
                               err));
    json_auto_t *record = hutch__record_read(call->home.text, id);
    if (!record || strcmp(hutch__json_string(record, "engine"), call->engine->name) != 0)
        return 0;
    HUTCH_AUTO_CONTAINER(other);
    json_auto_t *options = hutch__record_place(record, call->options);
    struct hutch__call there = *call;
    if (!(there.options = options))
        return hutch__fail_memory(err);
    HUTCH_TRY(call->engine->find(&there, hutch__json_string(record, "containerName"), &other, err));
    const char *owner = hutch__container_owner(&other);
    if (!owner || strcmp(owner, id) != 0)
        return 0;
    if (!hutch__record_is_of(record, call))
        return hutch__fail(
            err, HUTCH_ECONFIG_MISMATCH,
            "it exists in another namespace or context; give those that `hutch info` "
            "shows, or choose another id");
    return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                       "it exists with the name '%s'; `hutch start %s` starts it as it is, and to "
                       "rename it you must destroy it and create it again",
                       other.name, other.name);
}

/* The record and the owner's lock come first. If this process is killed, the engine may still make
 * the container, and prune knows it for an abandoned one only by those two. */
static int create_ephemeral(struct start *start, const struct hutch__call *call,
                            const struct hutch__blueprint *blueprint, hutch_error **err)
{
    hutch_sandbox *sandbox = start->sandbox;
    const char *id = hutch_sandbox_id(sandbox);
    json_auto_t *earlier = hutch__record_read(call->home.text, id);
    int r = hutch__record_create(sandbox, call, err);
    if (r == 0)
        r = hutch__owner_become(sandbox, call, err);
    if (r == 0)
        r = call->engine->create(call, blueprint, &start->container, err);
    if (r == 0)
        return 0;
    hutch__close(&sandbox->owner_lock);
    bool may_yet_appear = (r == HUTCH_ECANCELLED || r == HUTCH_EDEADLINE) &&
                          !(call->engine->capabilities & HUTCH_ENGINE_IS_PRIVATE);
    if (may_yet_appear && !earlier)
        return r;
    hutch__record_remove(call, id, sandbox->container_name);
    /* It may be that of a sandbox with the same id on another engine. */
    if (earlier)
        hutch__record_save(call->home.text, id, earlier, NULL);
    return r;
}

static int create(struct start *start, hutch_error **err)
{
    hutch_sandbox *sandbox = start->sandbox;
    if (sandbox->opened)
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "it no longer exists; create it with `hutch start`");
    HUTCH_TRY(refuse_second_name(start, err));
    json_t *sources = NULL;
    HUTCH_TRY(hutch__volumes_resolve(&start->call, &sources, err));
    json_auto_t *manifest =
        json_pack("{so so sO*}", "config", hutch__manifest_config(sandbox->options), "sources",
                  sources, "restrictions", start->restrictions);
    json_auto_t *labels = hutch__ownership_labels(sandbox);
    if (!manifest || !labels)
        return hutch__fail_memory(err);
    const char *seed = hutch__json_string_or(sandbox->options, "seedCheckpointName", "");
    if (sandbox->engine->checkpoint_restrictions &&
        json_object_set_new(manifest, "seed", json_string(seed)) < 0)
        return hutch__fail_memory(err);
    struct hutch__blueprint blueprint = { sandbox->container_name, labels, manifest };
    json_auto_t *options = hutch__egress_options(sandbox->options);
    struct hutch__call call = start->call;
    if (!(call.options = options))
        return hutch__fail_memory(err);
    if (hutch__sandbox_makes_permanent(sandbox))
        HUTCH_TRY(sandbox->engine->create(&call, &blueprint, &start->container, err));
    else
        HUTCH_TRY(create_ephemeral(start, &call, &blueprint, err));
    start->outcome = HUTCH_CREATED;
    return 0;
}

static int explain_death(const struct start *start, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf words = { 0 };
    start->call.engine->last_words(&start->call, &start->container, &words);
    while (words.length && strchr("\r\n", words.data[words.length - 1]))
        words.data[--words.length] = '\0';
    return hutch__fail(err, HUTCH_EENGINE_FAILED, "%s",
                       words.length ? words.data
                                    : "it stopped before it was ready, and gave no reason; run "
                                      "`hutch doctor`");
}

static int boot(struct start *start, hutch_error **err)
{
    const struct hutch__call *call = &start->call;
    struct hutch__container *container = &start->container;
    const char *id = hutch_sandbox_id(start->sandbox);
    bool is_ephemeral = hutch__record_says_ephemeral(call, container);
    bool owned = is_ephemeral && start->sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL;
    if (owned)
        HUTCH_TRY(hutch__owner_become(start->sandbox, call, err));
    /* Otherwise prune would take this boot for one that a dead owner left running. */
    if (is_ephemeral && !owned)
        hutch__owner_note_unowned_boot(call, id);
    struct hutch__transport transport = { HUTCH_NO_CHILD };
    HUTCH_TRY(call->engine->start(call, container, owned, &transport, err));
    container->running = true;
    hutch__error_clear(&start->no_guest);
    unsigned flags = HUTCH_CONNECT_BOOT | (owned ? HUTCH_CONNECT_OWNED : 0U) |
                     (start->outcome == HUTCH_CREATED ? HUTCH_CONNECT_CREATED : 0U);
    int r = transport.relay.out >= 0 ? hutch__link_open(&start->route.link, &transport,
                                                        call->timeout_ms, call->cancel, err)
                                     : reach(start, flags, err);
    return r == HUTCH_ELINK_LOST ? explain_death(start, err) : r;
}

/* By a client that shares no lock with us. */
static bool may_be_in_use(const struct start *start, const struct hutch__call *call)
{
    HUTCH_AUTO_CONTAINER(now);
    if (start->outcome != HUTCH_CREATED)
        return true;
    return !hutch__container_has_ephemeral_label(&start->container) &&
           (call->engine->find(call, start->container.name, &now, NULL) < 0 || now.running);
}

/* Not cancellable, since a cancel is one of the things that it cleans up after. */
static void undo(const struct start *start)
{
    const hutch_sandbox *sandbox = start->sandbox;
    struct hutch__call call = start->call;
    call.cancel = NULL;
    bool removes =
        start->outcome == HUTCH_CREATED && hutch__json_flag(sandbox->options, "deleteOnDestroy");
    if (call.engine->capabilities & HUTCH_ENGINE_IS_REMOTE && may_be_in_use(start, &call))
        return;
    if (call.engine->stop(&call, &start->container, 0, NULL) == 0 && removes &&
        call.engine->remove(&call, &start->container, NULL) == 0)
        hutch__record_remove(&call, hutch_sandbox_id(sandbox), sandbox->container_name);
}

static int update_record(const struct start *start, hutch_error **err)
{
    const hutch_sandbox *sandbox = start->sandbox;
    const struct hutch__call *call = &start->call;
    const struct hutch__container *container = &start->container;
    bool becomes_permanent =
        hutch__sandbox_makes_permanent(sandbox) && hutch__record_says_ephemeral(call, container);
    if (becomes_permanent && call->engine->make_permanent)
        HUTCH_TRY(call->engine->make_permanent(call, container, err));
    HUTCH_TRY(hutch__record_update(sandbox, call, container, err));
    if (becomes_permanent)
        hutch__owner_forget(call, hutch_sandbox_id(sandbox));
    return 0;
}

static int arrange(const struct start *start, unsigned flags, hutch_error **err)
{
    /* Every such start asks, since the one that changed the record may have been killed. */
    if (!(flags & HUTCH_ARRANGE_BOOTED) && hutch__sandbox_makes_permanent(start->sandbox) &&
        hutch__container_has_ephemeral_label(&start->container))
        flags |= HUTCH_ARRANGE_DISOWN;
    return hutch__attendance_arrange(&start->call, &start->container, &start->route, flags, err);
}

static int rejoin(const struct start *start, hutch_error **err)
{
    bool changed = !hutch__record_is_current(start->sandbox, &start->call, &start->container);
    HUTCH_TRY(update_record(start, err));
    return arrange(start, changed ? HUTCH_ARRANGE_CHANGED : 0, err);
}

static int bring_up_locked(struct start *start, hutch_error **err)
{
    struct hutch__container *container = &start->container;
    start->outcome = HUTCH_CONNECTED;
    HUTCH_TRY(find(start, err));
    if (container->running) {
        int r = reach(start, rejoining(start), err);
        if (r != HUTCH_ELINK_LOST)
            return r < 0 ? r : rejoin(start, err);
        hutch__error_clear(err);
        HUTCH_TRY(start->call.engine->stop(&start->call, container, 0, err));
        container->running = false;
    }
    if (container->document)
        HUTCH_TRY(hutch__volumes_recheck(container->manifest, start->call.home.text, err));
    else
        HUTCH_TRY(create(start, err));
    int r = update_record(start, err);
    if (r == 0)
        r = boot(start, err);
    if (r == 0)
        r = arrange(start, HUTCH_ARRANGE_BOOTED, err);
    if (r < 0)
        undo(start);
    return r;
}

static int bring_up(struct start *start, hutch_error **err)
{
    const hutch_sandbox *sandbox = start->sandbox;
    json_auto_t *record = hutch__record_read(start->call.home.text, hutch_sandbox_id(sandbox));
    /* With no record there is seldom a container, and each look at an engine costs. */
    if (record || sandbox->opened)
        HUTCH_TRY(join_quickly(start, err));
    if (hutch__route_exists(&start->route))
        return arrange(start, 0, err);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(&start->call, &lock, start->sandbox->container_name, err));
    int r = bring_up_locked(start, err);
    /* A program that does not share our locks may have just taken the name. */
    int attempts = start->call.engine->capabilities & HUTCH_ENGINE_IS_PRIVATE ? 0 : RIVAL_ATTEMPTS;
    for (int attempt = 0; r == HUTCH_EIN_USE && attempt < attempts; attempt++) {
        hutch__error_clear(err);
        hutch__lock_release(&start->id_lock);
        HUTCH_TRY(hutch__cancel_sleep(start->call.cancel, RIVAL_PAUSE_MS, err));
        r = bring_up_locked(start, err);
    }
    return r;
}

/* The plain transport has no connection that could tell. */
static bool is_up(hutch_sandbox *sandbox, struct start *start)
{
    HUTCH_AUTO_ROUTE route = hutch__sandbox_route(sandbox);
    if (route.link)
        return hutch__link_answers(route.link);
    return route.plain.document && find(start, NULL) == 0 && start->container.running &&
           strcmp(start->container.id, route.plain.id) == 0;
}

/* Leaves `outcome` 0 if there was nothing to do. */
static int start_in_turn(hutch_sandbox *sandbox, hutch_outcome *outcome, hutch_error **warning,
                         const hutch_cancel *cancel, hutch_error **err)
{
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED)
        return hutch__fail(err, HUTCH_EDESTROYED, "this object destroyed it; make a new one");
    HUTCH_CLEANUP(start_clear)
    struct start start = { sandbox, .outcome = HUTCH_CONNECTED };
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &start.call, err));
    if (is_up(sandbox, &start))
        return 0;
    hutch__sandbox_set_status(sandbox, HUTCH_STATUS_STARTING);
    HUTCH_TRY(bring_up(&start, err));
    hutch__sandbox_set_route(sandbox, &start.route);
    hutch__fork_warn_of_unused_seed(&start.call, &start.container);
    if (!start.route.link && start.no_guest)
        hutch__error_set(
            warning, HUTCH_EUNSUPPORTED, 0,
            "no guest runs in the sandbox (%s), so each command takes the slower transport 'exec'",
            hutch_error_message(start.no_guest));
    *outcome = start.outcome;
    return 0;
}

int hutch_sandbox_start(hutch_sandbox *sandbox, hutch_outcome *outcome, hutch_cancel *cancel,
                        hutch_error **err)
{
    HUTCH_TRY(hutch__turn_take(sandbox, cancel, err));
    hutch_outcome done = 0;
    HUTCH_AUTO(hutch_error) warning = NULL;
    int r = start_in_turn(sandbox, &done, &warning, cancel, err);
    hutch_status failed = r == HUTCH_EDESTROYED ? HUTCH_STATUS_DESTROYED : HUTCH_STATUS_ERROR;
    hutch__turn_end(sandbox, r < 0 ? failed : HUTCH_STATUS_RUNNING);
    if (r < 0)
        return hutch__wrap(err, r, "cannot start sandbox '%.200s'", hutch_sandbox_id(sandbox));
    if (warning && sandbox->callbacks.on_warning)
        sandbox->callbacks.on_warning(sandbox->callbacks.user_data, hutch_error_message(warning));
    if (done && sandbox->callbacks.on_start)
        sandbox->callbacks.on_start(sandbox->callbacks.user_data, sandbox, done);
    if (outcome)
        *outcome = done ? done : HUTCH_CONNECTED;
    return 0;
}
