#include "sandbox/review/unapplied.h"

#include "engine/review_ops.h"
#include "review/recovery.h"
#include "review/review.h"

/* A container that mounts nothing of the host has no review volume. This reads the manifest's list
 * of host paths and not a spec, so that such a container can be destroyed even if its stored
 * options are damaged. */
static bool may_have_review_volumes(const struct hutch__call *call,
                                    const struct hutch__container *container)
{
    const json_t *host_paths = json_object_get(container->manifest, "sources");
    bool mounts_nothing = json_is_object(host_paths) && json_object_size(host_paths) == 0;
    return call->engine->review && container->manifest && !mounts_nothing;
}

static int open_and_run(const struct hutch__call *call, const struct hutch__container *container,
                        int (*run)(struct hutch__review *review, hutch_error **err),
                        hutch_error **err)
{
    if (!may_have_review_volumes(call, container))
        return 0;
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    if (!review.count || !hutch__review_has_clones(&review))
        return 0;
    HUTCH_TRY(hutch__review_open(&review, err));
    return run(&review, err);
}

int hutch__refuse_if_unapplied(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err)
{
    HUTCH_AUTO(hutch_error) cause = NULL;
    int r = open_and_run(call, container, hutch__review_check_unchanged, &cause);
    if (r == 0)
        return 0;
    if (r == HUTCH_ECANCELLED || r == HUTCH_EUNAPPLIED)
        return hutch__error_copy(err, cause);
    return hutch__fail(err, HUTCH_EUNAPPLIED,
                       "it may have unapplied changes, which only --force drops: %s",
                       hutch_error_message(cause));
}

static int recover(struct hutch__review *review, hutch_error **err)
{
    return hutch__review_recover(review, err);
}

void hutch__recover_before_deletion(const struct hutch__call *call,
                                    const struct hutch__container *container)
{
    HUTCH_AUTO(hutch_error) cause = NULL;
    int r = open_and_run(call, container, recover, &cause);
    /* HUTCH_EINVALID means that a volume's host directory cannot be opened. Usually it has been
     * deleted, and with it any apply to recover, so no warning is given. */
    if (r < 0 && r != HUTCH_EINVALID && call->on_warning)
        call->on_warning(call->warning_data, hutch_error_message(cause));
}
