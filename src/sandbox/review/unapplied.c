#include "sandbox/review/unapplied.h"

#include "checkpoint/review_changes.h"
#include "engine/review_ops.h"
#include "review/recovery.h"
#include "review/review.h"
#include "review/saved/saved.h"
#include "sandbox/review/conversion.h"
#include "sandbox/review/stored.h"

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

static struct hutch__deletion destruction_of(const struct hutch__call *call,
                                             const struct hutch__container *container)
{
    const char *id = hutch__review_changes_id(container->manifest);
    return (struct hutch__deletion){ .verb = "destroy",
                                     .keeps_inherited =
                                         id && hutch__review_changes_have_checkpoint(call, id) };
}

/* A sandbox without clones gets the saved changes at its next start, so they are still its work. */
static int check_without_clones(const struct hutch__call *call,
                                const struct hutch__container *container,
                                const struct hutch__review *review, struct hutch__deletion deletion,
                                hutch_error **err)
{
    HUTCH_TRY(hutch__stored_review_check_absent(container, review, err));
    const char *id = hutch__review_changes_id(container->manifest);
    if (!id || deletion.keeps_inherited ||
        !hutch__saved_has_changes(hutch__review_changes_directory(call, id).text))
        return 0;
    return hutch__fail(err, HUTCH_EUNAPPLIED,
                       "it has unapplied changes from a checkpoint that has gone; start it and "
                       "apply them, or %s it with --force",
                       deletion.verb);
}

static int check_unchanged(const struct hutch__call *call, const struct hutch__container *container,
                           struct hutch__deletion deletion, hutch_error **err)
{
    if (!may_have_review_volumes(call, container))
        return 0;
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    if (!review.count)
        return 0;
    if (hutch__review_has_overlays(&review))
        HUTCH_TRY(hutch__conversion_run(call, container, &review, err));
    else if (!hutch__review_has_clones(&review))
        return check_without_clones(call, container, &review, deletion, err);
    HUTCH_TRY(hutch__review_open(&review, err));
    int r = hutch__review_check_deletion(&review, &deletion, err);
    if (hutch__review_take_over_after(&review, r, err))
        r = hutch__review_check_deletion(&review, &deletion, err);
    hutch__review_end(&review, false);
    return r;
}

static int refuse_for_orphan(const struct hutch__call *call, const char *name, hutch_error **err)
{
    HUTCH_AUTO_CONTAINER(gone);
    HUTCH_TRY(hutch__stored_review_load(call, name, &gone, err));
    HUTCH_AUTO(hutch_error) cause = NULL;
    int r = check_unchanged(call, &gone, destruction_of(call, &gone), &cause);
    if (r == 0)
        return 0;
    if (r == HUTCH_ECANCELLED || r == HUTCH_ENOMEM)
        return hutch__error_copy(err, cause);
    HUTCH_AUTO_BUF struct hutch__buf remedy = { 0 };
    hutch__stored_review_describe_remedy(call->engine->name, &gone, &remedy);
    if (r == HUTCH_EUNAPPLIED)
        return hutch__fail(err, r,
                           "sandbox '%.200s' has unapplied changes, and its container has gone; %s",
                           gone.id, hutch__buf_text(&remedy));
    return hutch__fail(err, HUTCH_EUNAPPLIED,
                       "sandbox '%.200s' may have unapplied changes in '%s', and its container has "
                       "gone (%s); delete that directory if you do not need them, or %s",
                       gone.id, hutch__review_directory(call, name).text,
                       hutch_error_message(cause), hutch__buf_text(&remedy));
}

static int refuse_for_container(const struct hutch__call *call,
                                const struct hutch__container *container,
                                struct hutch__deletion deletion, hutch_error **err)
{
    HUTCH_AUTO(hutch_error) cause = NULL;
    int r = check_unchanged(call, container, deletion, &cause);
    if (r == 0)
        return 0;
    if (r == HUTCH_ECANCELLED || r == HUTCH_EUNAPPLIED)
        return hutch__error_copy(err, cause);
    return hutch__fail(err, HUTCH_EUNAPPLIED,
                       "it may have unapplied changes, which only --force drops: %s",
                       hutch_error_message(cause));
}

int hutch__refuse_if_unapplied(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err)
{
    if (!hutch__container_exists(container))
        return refuse_for_orphan(call, container->name, err);
    return refuse_for_container(call, container, destruction_of(call, container), err);
}

int hutch__refuse_reset_if_unapplied(const struct hutch__call *call,
                                     const struct hutch__container *container, hutch_error **err)
{
    struct hutch__deletion reset = { .verb = "reset",
                                     .keeps_inherited =
                                         hutch__review_changes_id(container->manifest) != NULL };
    return refuse_for_container(call, container, reset, err);
}

static int recover(const struct hutch__call *call, const struct hutch__container *container,
                   hutch_error **err)
{
    HUTCH_AUTO_CONTAINER(gone);
    if (!container->manifest) {
        HUTCH_TRY(hutch__stored_review_load(call, container->name, &gone, err));
        container = &gone;
    }
    if (!may_have_review_volumes(call, container))
        return 0;
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    /* The lock makes an apply that is under way end before its clone is deleted. */
    if (hutch__review_has_clones(&review))
        hutch__review_lock(&review, NULL);
    for (size_t i = 0; i < review.count; i++)
        HUTCH_TRY(hutch__volume_open_project(&review.volumes[i], err));
    return hutch__review_recover(&review, err);
}

void hutch__recover_before_deletion(const struct hutch__call *call,
                                    const struct hutch__container *container)
{
    HUTCH_AUTO(hutch_error) cause = NULL;
    int r = recover(call, container, &cause);
    /* HUTCH_EINVALID means that a volume's host directory cannot be opened. Usually it has been
     * deleted, and with it any apply to recover, so no warning is given. */
    if (r < 0 && r != HUTCH_EINVALID && call->on_warning)
        call->on_warning(call->warning_data, hutch_error_message(cause));
}
