/* The public calls on review volumes. */
#include "sandbox/unapplied.h"

#include "base/sized.h"
#include "base/text.h"
#include "engine/review_ops.h"
#include "sandbox/ownership.h"
#include "sandbox/volumes.h"
#include "state/lock.h"

static bool has_review_volumes(const struct hutch__container *container)
{
    return json_object_size(
        json_object_get(json_object_get(container->manifest, "config"), "reviewVolumes"));
}

int hutch__review_guard(const struct hutch__call *call, const struct hutch__container *container,
                        hutch_error **err)
{
    if (!call->engine->review || !has_review_volumes(container))
        return 0;
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = call->engine->review->act(call, container,
                                      &(struct hutch__review_job){ HUTCH_REVIEW_CHECK }, &problem);
    if (r == 0 || r == HUTCH_ECANCELLED)
        return r == 0 ? 0 : hutch__fail(err, r, "%s", hutch_error_message(problem));
    if (r == HUTCH_EUNAPPLIED)
        return hutch__fail(err, r,
                           "it has unapplied changes, which `hutch diff` shows; apply or discard "
                           "them, or destroy it with --force");
    return hutch__fail(err, HUTCH_EUNAPPLIED,
                       "it may have unapplied changes, which only --force drops: %s",
                       hutch_error_message(problem));
}

void hutch__review_abandon(const struct hutch__call *call, const struct hutch__container *container)
{
    if (!call->engine->review || !has_review_volumes(container))
        return;
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = call->engine->review->act(
        call, container, &(struct hutch__review_job){ HUTCH_REVIEW_RECOVER }, &problem);
    /* A project that has gone, which is HUTCH_EINVALID, holds no apply to speak of. */
    if (r < 0 && r != HUTCH_EINVALID && call->on_warning)
        call->on_warning(call->warning_data, hutch_error_message(problem));
}
