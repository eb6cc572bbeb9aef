/* Bringing a sandbox up: reuse its container, restart it, or create it. */
#include <string.h>

#include "base/digest.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"
#include "sandbox/volumes.h"
#include "state/lock.h"

struct start {
    hutch_sandbox *sandbox;
    struct hutch__call call;
    struct hutch__container container;
    struct hutch__link *link;
    struct hutch__lock id_lock; /* from the check for a second name until the record says ours */
    hutch_outcome outcome;
};

static void start_clear(struct start *start)
{
    hutch__container_clear(&start->container);
    hutch__link_free(start->link);
    hutch__lock_release(&start->id_lock);
}

/* Leaves `link` NULL if the container is absent or not running. */
static int join(struct start *start, hutch_error **err)
{
    HUTCH_TRY(hutch__find_owned(start->sandbox, &start->call, &start->container, err));
    HUTCH_TRY(hutch__check_same_config(start->sandbox, &start->container, err));
    if (!start->container.running)
        return 0;
    int r =
        hutch__sandbox_reach(start->sandbox, &start->call, &start->container, &start->link, err);
    if (r != HUTCH_ELINK_LOST)
        return r;
    hutch__error_clear(err);
    return 0;
}

/* One id under two names would leave `hutch exec ID` to guess. */
static int refuse_second_name(struct start *start, hutch_error **err)
{
    const char *id = hutch_sandbox_id(start->sandbox);
    const struct hutch__call *call = &start->call;
    HUTCH_TRY(hutch__lock_take(&start->id_lock, call->home.text,
                               hutch__path("_id-%s", hutch__sha256(id, strlen(id)).text).text,
                               call->cancel, err));
    json_auto_t *record = hutch__record_read(call->home.text, id);
    if (!record || strcmp(hutch__json_string(record, "engine"), call->engine->name) != 0)
        return 0;
    HUTCH_AUTO_CONTAINER(other);
    HUTCH_TRY(call->engine->find(call, hutch__json_string(record, "containerName"), &other, err));
    const char *owner = hutch__container_owner(&other);
    if (!owner || strcmp(owner, id) != 0)
        return 0;
    return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                       "it exists with another name; give the name '%s', or destroy it and create "
                       "it again",
                       other.name);
}

static int create(struct start *start, hutch_error **err)
{
    hutch_sandbox *sandbox = start->sandbox;
    if (sandbox->opened)
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "it no longer exists; create it with `hutch start`");
    HUTCH_TRY(refuse_second_name(start, err));
    json_t *sources = NULL;
    HUTCH_TRY(hutch__volumes_resolve(sandbox->options, start->call.home.text, &sources, err));
    json_auto_t *manifest =
        json_pack("{soso}", "config", hutch__manifest_config(sandbox->options), "sources", sources);
    json_auto_t *labels = hutch__ownership_labels(sandbox);
    if (!manifest || !labels)
        return hutch__fail_memory(err);
    struct hutch__blueprint blueprint = { sandbox->container_name, labels, manifest,
                                          sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL };
    HUTCH_TRY(sandbox->engine->create(&start->call, &blueprint, &start->container, err));
    start->outcome = HUTCH_CREATED;
    return 0;
}

static int explain_death(const struct start *start, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf words = { 0 };
    start->call.engine->last_words(&start->call, start->sandbox->container_name, &words);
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
    const struct hutch__container *container = &start->container;
    bool owned = start->sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL &&
                 hutch__container_is_ephemeral(container);
    if (container->running)
        HUTCH_TRY(call->engine->stop(call, container->name, err));
    struct hutch__transport transport = { .socket = -1 };
    HUTCH_TRY(call->engine->start(call, container, owned, &transport, err));
    int r = hutch__link_open(&start->link, &transport, call, err);
    return r == HUTCH_ELINK_LOST ? explain_death(start, err) : r;
}

/* Not cancellable, since a cancel is one of the things that it cleans up after. */
static void undo(const struct start *start)
{
    const hutch_sandbox *sandbox = start->sandbox;
    struct hutch__call call = start->call;
    call.cancel = NULL;
    if (start->outcome != HUTCH_CREATED || !hutch__json_flag(sandbox->options, "deleteOnDestroy"))
        call.engine->stop(&call, sandbox->container_name, NULL);
    else if (call.engine->remove(&call, sandbox->container_name, NULL) == 0)
        hutch__record_remove(&call, hutch_sandbox_id(sandbox), sandbox->container_name);
}

static int update_record(const struct start *start, hutch_error **err)
{
    const char *home = start->call.home.text;
    if (start->outcome != HUTCH_CREATED && hutch__record_is_current(start->sandbox, home))
        return 0;
    return hutch__record_save(start->sandbox, home, err);
}

static int bring_up(struct start *start, hutch_error **err)
{
    const char *home = start->call.home.text;
    /* Joining what already runs needs no lock. */
    HUTCH_TRY(join(start, err));
    if (start->link && hutch__record_is_current(start->sandbox, home))
        return 0;

    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(
        hutch__lock_take(&lock, home, start->sandbox->container_name, start->call.cancel, err));
    hutch__link_free(HUTCH_TAKE(start->link));
    HUTCH_TRY(join(start, err));
    if (start->link)
        return update_record(start, err);
    if (start->container.document)
        HUTCH_TRY(hutch__volumes_recheck(start->container.manifest, home, err));
    else
        HUTCH_TRY(create(start, err));
    int r = update_record(start, err);
    if (r == 0)
        r = boot(start, err);
    if (r < 0)
        undo(start);
    return r;
}

static bool is_up(hutch_sandbox *sandbox)
{
    HUTCH_AUTO(hutch__link) link = hutch__sandbox_link(sandbox);
    return link && hutch__link_is_alive(link);
}

/* Leaves `outcome` 0 if there was nothing to do. */
static int start_in_turn(hutch_sandbox *sandbox, hutch_outcome *outcome, const hutch_cancel *cancel,
                         hutch_error **err)
{
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED)
        return hutch__fail(err, HUTCH_EDESTROYED, "this object destroyed it; make a new one");
    if (is_up(sandbox))
        return 0;
    hutch__sandbox_set_status(sandbox, HUTCH_STATUS_STARTING);
    HUTCH_CLEANUP(start_clear)
    struct start start = { sandbox, .id_lock.fd = -1, .outcome = HUTCH_CONNECTED };
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &start.call, err));
    HUTCH_TRY(bring_up(&start, err));
    hutch__sandbox_set_link(sandbox, start.link);
    *outcome = start.outcome;
    return 0;
}

int hutch_sandbox_start(hutch_sandbox *sandbox, hutch_outcome *outcome, hutch_cancel *cancel,
                        hutch_error **err)
{
    HUTCH_TRY(hutch__turn_take(sandbox, cancel, err));
    hutch_outcome done = 0;
    int r = start_in_turn(sandbox, &done, cancel, err);
    hutch_status failed = r == HUTCH_EDESTROYED ? HUTCH_STATUS_DESTROYED : HUTCH_STATUS_ERROR;
    hutch__turn_end(sandbox, r < 0 ? failed : HUTCH_STATUS_RUNNING);
    if (r < 0)
        return hutch__wrap(err, r, "cannot start sandbox '%.200s'", hutch_sandbox_id(sandbox));
    if (done && sandbox->callbacks.on_start)
        sandbox->callbacks.on_start(sandbox->callbacks.user_data, sandbox, done);
    if (outcome)
        *outcome = done ? done : HUTCH_CONNECTED;
    return 0;
}
