/* Resetting a sandbox: stop its container and give it the files that it was created with, unless
 * that would lose changes in a review volume that have not been applied. */
#include "base/cancel.h"
#include "base/sized.h"
#include "sandbox/ownership.h"
#include "sandbox/review/clones.h"
#include "sandbox/review/reviews.h"
#include "sandbox/review/unapplied.h"
#include "sandbox/stop.h"

static int reset(hutch_sandbox *sandbox, unsigned flags, const hutch_cancel *cancel,
                 hutch_error **err)
{
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &call, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__call_lock(&call, &lock, sandbox->container_name, err));
    HUTCH_TRY(hutch__sandbox_require_container(sandbox, &call, &container, err));
    bool is_forced = flags & HUTCH_RESET_FORCE;
    /* The first check comes before the stop, so that a refused reset kills no process. */
    if (!is_forced && container.running)
        HUTCH_TRY(hutch__refuse_if_unapplied(&call, &container, err));
    HUTCH_TRY(hutch__sandbox_stop_container(sandbox, &call, &container, false, err));
    hutch__sandbox_disconnect(sandbox);
    container.running = false;
    if (is_forced)
        hutch__recover_before_deletion(&call, &container);
    else
        HUTCH_TRY(hutch__refuse_if_unapplied(&call, &container, err));
    HUTCH_TRY(call.engine->reset(&call, &container, err));
    HUTCH_TRY(hutch__clones_delete(&call, container.name, err));
    return hutch__reviews_prepare_restart(&call, &container, err);
}

int hutch_sandbox_reset(hutch_sandbox *sandbox, unsigned flags, hutch_cancel *cancel,
                        hutch_error **err)
{
    HUTCH_TRY(hutch__flags_check(flags, HUTCH_RESET_FORCE, err));
    if (!sandbox->engine->reset)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the %s engine cannot reset a sandbox; destroy it and create it again",
                           sandbox->engine->name);
    HUTCH_TRY(hutch__transition_begin(sandbox, cancel, err));
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED) {
        hutch__transition_end(sandbox, HUTCH_STATUS_DESTROYED);
        return hutch__fail(err, HUTCH_EDESTROYED, "this object destroyed it; make a new one");
    }
    int r = reset(sandbox, flags, cancel, err);
    hutch__transition_end(sandbox, hutch__sandbox_status_by_route(sandbox));
    if (r < 0)
        return hutch__wrap(err, r, "cannot reset sandbox '%.200s'", hutch_sandbox_id(sandbox));
    return 0;
}
