/* Destroying a sandbox: stop its container and delete it, unless that would lose changes in a
 * review volume that have not been applied. */
#include "base/cancel.h"
#include "base/sized.h"
#include "config/checks.h"
#include "egress/files.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"
#include "sandbox/review/reviews.h"
#include "sandbox/review/unapplied.h"
#include "sandbox/stop.h"

struct destruction {
    hutch_sandbox *sandbox;
    unsigned flags;
    struct hutch__call call;
    struct hutch__container container;
    bool is_damaged;  /* the container exists, but the engine cannot read its files */
    bool was_skipped; /* it is permanent, and the caller wanted to destroy only an ephemeral one */
};

static void destruction_clear(struct destruction *destruction)
{
    hutch__container_clear(&destruction->container);
}

static bool exists_or_is_damaged(const struct destruction *destruction)
{
    return hutch__container_exists(&destruction->container) || destruction->is_damaged;
}

/* A container that does not exist is not permanent, so a destroy still removes what it left. */
static int read_permanent(const struct hutch__call *call, const struct hutch__container *container,
                          bool *is_permanent, hutch_error **err)
{
    bool is_ephemeral = true;
    if (hutch__container_exists(container))
        HUTCH_TRY(hutch__record_read_ephemeral(call, container, &is_ephemeral, err));
    *is_permanent = !is_ephemeral;
    return 0;
}

static int find_container(struct destruction *destruction, hutch_error **err)
{
    const hutch_sandbox *sandbox = destruction->sandbox;
    int r =
        hutch__sandbox_find_container(sandbox, &destruction->call, &destruction->container, err);
    destruction->container.name = sandbox->container_name;
    /* A forced destroy deletes a damaged container without checking its labels. Only files that
     * hutch itself keeps can be reported as damaged, so the container cannot belong to another
     * program. */
    destruction->is_damaged = r == HUTCH_ESTATE && destruction->flags & HUTCH_DESTROY_FORCE &&
                              destruction->call.spec->delete_on_destroy;
    if (!destruction->is_damaged)
        return r;
    hutch__error_clear(err);
    return 0;
}

static int stop_container(const struct destruction *destruction, hutch_error **err)
{
    const struct hutch__call *call = &destruction->call;
    bool is_graceful = !(destruction->flags & (HUTCH_DESTROY_FORCE | HUTCH_DESTROY_NOW));
    int r = 0;
    if (exists_or_is_damaged(destruction))
        r = hutch__sandbox_stop_container(destruction->sandbox, call, &destruction->container,
                                          is_graceful, err);
    /* A stop that timed out is not an error if the engine will complete the deletion by itself
     * later. */
    bool engine_will_finish = r == HUTCH_EDEADLINE && call->spec->delete_on_destroy &&
                              call->engine->capabilities & HUTCH_ENGINE_DELETES_LATER;
    if (r < 0 && !engine_will_finish)
        return r;
    hutch__error_clear(err);
    hutch__sandbox_disconnect(destruction->sandbox);
    return 0;
}

static int remove_container(const struct destruction *destruction, hutch_error **err)
{
    hutch_sandbox *sandbox = destruction->sandbox;
    const struct hutch__call *call = &destruction->call;
    hutch__reviews_remove(call, sandbox->container_name);
    if (exists_or_is_damaged(destruction))
        HUTCH_TRY(call->engine->remove(call, &destruction->container, err));
    hutch__record_remove(call, hutch_sandbox_id(sandbox), sandbox->container_name);
    hutch__close(&sandbox->owner_lock);
    hutch__egress_remove_files(call, sandbox->container_name);
    if (call->engine->remove_leftovers)
        call->engine->remove_leftovers(call);
    return 0;
}

static int delete_unless_unapplied(const struct destruction *destruction, hutch_error **err)
{
    const struct hutch__call *call = &destruction->call;
    /* The first check comes before the stop, so that a refused destroy kills no process. */
    if (destruction->container.running)
        HUTCH_TRY(hutch__refuse_if_unapplied(call, &destruction->container, err));
    HUTCH_TRY(stop_container(destruction, err));
    /* A command may have made changes between the first check and the stop. */
    HUTCH_TRY(hutch__refuse_if_unapplied(call, &destruction->container, err));
    return remove_container(destruction, err);
}

static int delete_with_changes(const struct destruction *destruction, hutch_error **err)
{
    HUTCH_TRY(stop_container(destruction, err));
    hutch__recover_before_deletion(&destruction->call, &destruction->container);
    return remove_container(destruction, err);
}

static int lock_and_find(struct destruction *destruction, const hutch_cancel *cancel,
                         struct hutch__lock *lock, hutch_error **err)
{
    const hutch_sandbox *sandbox = destruction->sandbox;
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &destruction->call, err));
    HUTCH_TRY(hutch__call_lock(&destruction->call, lock, sandbox->container_name, err));
    return find_container(destruction, err);
}

static int destroy(struct destruction *destruction, const hutch_cancel *cancel, hutch_error **err)
{
    const struct hutch__call *call = &destruction->call;
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(lock_and_find(destruction, cancel, &lock, err));
    if (destruction->flags & HUTCH_DESTROY_IF_EPHEMERAL) {
        bool is_permanent;
        HUTCH_TRY(read_permanent(call, &destruction->container, &is_permanent, err));
        destruction->was_skipped = destruction->is_damaged || is_permanent;
        if (destruction->was_skipped)
            return 0;
    }
    if (!call->spec->delete_on_destroy)
        return stop_container(destruction, err);
    if (destruction->flags & HUTCH_DESTROY_FORCE)
        return delete_with_changes(destruction, err);
    return delete_unless_unapplied(destruction, err);
}

static int destroy_in_transition(hutch_sandbox *sandbox, unsigned flags, const hutch_cancel *cancel,
                                 hutch_error **err)
{
    HUTCH_TRY(hutch__transition_begin(sandbox, cancel, err));
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED) {
        hutch__transition_end(sandbox, HUTCH_STATUS_DESTROYED);
        return 0;
    }
    hutch__sandbox_set_status(sandbox, HUTCH_STATUS_DESTROYING);
    HUTCH_CLEANUP(destruction_clear)
    struct destruction destruction = { .sandbox = sandbox, .flags = flags };
    int r = destroy(&destruction, cancel, err);
    hutch_status status = r < 0 ? HUTCH_STATUS_ERROR : HUTCH_STATUS_DESTROYED;
    if (r == HUTCH_EUNAPPLIED || destruction.was_skipped)
        status = hutch__sandbox_status_by_route(sandbox);
    hutch__transition_end(sandbox, status);
    if (r < 0)
        return hutch__wrap(err, r, "cannot destroy sandbox '%.200s'", hutch_sandbox_id(sandbox));
    return 0;
}

static bool will_be_destroyed(hutch_sandbox *sandbox, unsigned flags, const hutch_cancel *cancel)
{
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED)
        return false;
    if (!(flags & HUTCH_DESTROY_IF_EPHEMERAL))
        return true;
    struct hutch__call call;
    HUTCH_AUTO_CONTAINER(container);
    bool is_permanent;
    return hutch__sandbox_call(sandbox, cancel, &call, NULL) == 0 &&
           hutch__sandbox_find_container(sandbox, &call, &container, NULL) == 0 &&
           read_permanent(&call, &container, &is_permanent, NULL) == 0 && !is_permanent;
}

int hutch_sandbox_destroy(hutch_sandbox *sandbox, unsigned flags, hutch_cancel *cancel,
                          hutch_error **err)
{
    const hutch_sandbox_options *callbacks = &sandbox->callbacks;
    HUTCH_TRY(hutch__flags_check(
        flags, HUTCH_DESTROY_FORCE | HUTCH_DESTROY_NOW | HUTCH_DESTROY_IF_EPHEMERAL, err));
    HUTCH_TRY(hutch__cancel_check(cancel, err));
    bool runs_hook = callbacks->on_destroy && hutch__hook_claim(sandbox, &sandbox->in_destroy_hook);
    /* The hook must not announce a destroy that is not going to happen. */
    if (runs_hook && will_be_destroyed(sandbox, flags, cancel))
        callbacks->on_destroy(callbacks->user_data, sandbox);
    int r = destroy_in_transition(sandbox, flags, cancel, err);
    if (runs_hook)
        hutch__hook_release(sandbox, &sandbox->in_destroy_hook);
    return r;
}

/* The review directory and the record stay. Creating the container again takes that directory up,
 * just as if the container had been deleted without hutch. */
static int remove_for_replacement(struct destruction *destruction, const hutch_cancel *cancel,
                                  hutch_error **err)
{
    const struct hutch__call *call = &destruction->call;
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(lock_and_find(destruction, cancel, &lock, err));
    if (!hutch__container_exists(&destruction->container))
        return 0;
    HUTCH_TRY(hutch__spec_check_creation(call->spec, call->engine->name, err));
    HUTCH_TRY(hutch__reviews_check_replacement(call, &destruction->container, err));
    HUTCH_TRY(stop_container(destruction, err));
    return call->engine->remove(call, &destruction->container, err);
}

int hutch_sandbox_replace(hutch_sandbox *sandbox, hutch_cancel *cancel, hutch_error **err)
{
    if (sandbox->opened)
        return hutch__fail(err, HUTCH_EINVALID,
                           "a sandbox that was opened by its id has no new options; make the "
                           "object with hutch_sandbox_new()");
    HUTCH_TRY(hutch__transition_begin(sandbox, cancel, err));
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED) {
        hutch__transition_end(sandbox, HUTCH_STATUS_DESTROYED);
        return hutch__fail(err, HUTCH_EDESTROYED, "this object destroyed it; make a new one");
    }
    HUTCH_CLEANUP(destruction_clear) struct destruction destruction = { .sandbox = sandbox };
    int r = remove_for_replacement(&destruction, cancel, err);
    hutch__transition_end(sandbox, r < 0 ? HUTCH_STATUS_ERROR : HUTCH_STATUS_PENDING);
    if (r < 0)
        return hutch__wrap(err, r, "cannot replace sandbox '%.200s'", hutch_sandbox_id(sandbox));
    return 0;
}
