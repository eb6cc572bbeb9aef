/* Resetting a sandbox: kill its processes and give it the files that it was created with, unless
 * that would lose changes in a review volume that have not been applied.
 *
 * The rest of hutch sees a reset as a stop: the record, the owner and the gateway's files stay, and
 * other objects connect again when they find their link closed. Each step can be repeated, so a
 * second reset finishes one that was killed. */
#include "base/cancel.h"
#include "base/sized.h"
#include "sandbox/ownership.h"
#include "sandbox/review/reviews.h"
#include "sandbox/review/unapplied.h"
#include "sandbox/stop.h"
#include "sandbox/volumes.h"

struct reset {
    hutch_sandbox *sandbox;
    bool is_forced;
    struct hutch__call call;
    struct hutch__lock lock;
    struct hutch__container container;
};

static void reset_end(struct reset *reset)
{
    hutch__container_clear(&reset->container);
    hutch__lock_release(&reset->lock);
}

/* Takes the lock, and makes every check that can be made before a process is killed. */
static int begin(struct reset *reset, const hutch_cancel *cancel, hutch_error **err)
{
    hutch_sandbox *sandbox = reset->sandbox;
    struct hutch__call *call = &reset->call;
    struct hutch__container *container = &reset->container;
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED)
        return hutch__fail(err, HUTCH_EDESTROYED, "this object destroyed it; make a new one");
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, call, err));
    HUTCH_TRY(hutch__call_lock(call, &reset->lock, sandbox->container_name, err));
    HUTCH_TRY(hutch__sandbox_require_container(sandbox, call, container, err));
    if (!container->manifest)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "another program has created its container, so hutch cannot make it "
                           "again; destroy the sandbox, and create it with hutch");
    HUTCH_TRY(hutch__volumes_recheck(container->manifest, call->home.text, err));
    HUTCH_TRY(hutch__reviews_check_reset(call, container, err));
    if (call->engine->check_reset)
        HUTCH_TRY(call->engine->check_reset(call, container, err));
    if (reset->is_forced || !container->running)
        return 0;
    return hutch__refuse_reset_if_unapplied(call, container, err);
}

static int stop(struct reset *reset, hutch_error **err)
{
    hutch__sandbox_set_status(reset->sandbox, HUTCH_STATUS_STOPPING);
    HUTCH_TRY(
        hutch__sandbox_stop_container(reset->sandbox, &reset->call, &reset->container, false, err));
    hutch__sandbox_disconnect(reset->sandbox);
    reset->container.running = false;
    return 0;
}

static int replace_files(const struct reset *reset, hutch_error **err)
{
    const struct hutch__call *call = &reset->call;
    /* A command may have made changes between the first check and the stop. */
    if (reset->is_forced)
        hutch__recover_before_deletion(call, &reset->container);
    else
        HUTCH_TRY(hutch__refuse_reset_if_unapplied(call, &reset->container, err));
    return hutch__reviews_reset_container(call, &reset->container, reset->is_forced, err);
}

static int reset_in_transition(struct reset *reset, const hutch_cancel *cancel, hutch_error **err)
{
    hutch_sandbox *sandbox = reset->sandbox;
    HUTCH_TRY(hutch__transition_begin(sandbox, cancel, err));
    hutch_status status = hutch_sandbox_status(sandbox);
    int r = begin(reset, cancel, err);
    if (r == 0) {
        r = stop(reset, err);
        status = r < 0 ? HUTCH_STATUS_ERROR : HUTCH_STATUS_STOPPED;
    }
    if (r == 0)
        r = replace_files(reset, err);
    reset_end(reset);
    hutch__transition_end(sandbox, status);
    return r;
}

static bool will_be_stopped(struct reset *reset, const hutch_cancel *cancel)
{
    bool is_running = begin(reset, cancel, NULL) == 0 && reset->container.running;
    reset_end(reset);
    return is_running;
}

int hutch_sandbox_reset(hutch_sandbox *sandbox, unsigned flags, hutch_cancel *cancel,
                        hutch_error **err)
{
    const hutch_sandbox_options *callbacks = &sandbox->callbacks;
    HUTCH_TRY(hutch__flags_check(flags, HUTCH_RESET_FORCE, err));
    HUTCH_TRY(hutch__cancel_check(cancel, err));
    if (!sandbox->engine->reset)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the %s engine cannot reset a sandbox; destroy it and create it again",
                           sandbox->engine->name);
    struct reset reset = { .sandbox = sandbox, .is_forced = flags & HUTCH_RESET_FORCE };
    bool runs_hook = callbacks->on_stop && hutch__hook_claim(sandbox, &sandbox->in_stop_hook);
    /* The hook must not announce a stop that is not going to happen. */
    if (runs_hook && will_be_stopped(&reset, cancel))
        callbacks->on_stop(callbacks->user_data, sandbox);
    int r = reset_in_transition(&reset, cancel, err);
    if (runs_hook)
        hutch__hook_release(sandbox, &sandbox->in_stop_hook);
    if (r < 0)
        return hutch__wrap(err, r, "cannot reset sandbox '%.200s'", hutch_sandbox_id(sandbox));
    return 0;
}
