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

static int find_reviewed(hutch_sandbox *sandbox, const struct hutch__call *call,
                         struct hutch__container *out, hutch_error **err)
{
    if (!call->engine->review)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the %s engine has no review volumes; use the embedded engine",
                           call->engine->name);
    HUTCH_TRY(hutch__sandbox_require_container(sandbox, call, out, err));
    if (!has_review_volumes(out))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "sandbox '%.200s' has no review volume; create one with --review HOST:PATH",
            hutch_sandbox_id(sandbox));
    return hutch__volumes_recheck(out->manifest, call->home.text, err);
}

static int read_options(const hutch_review_options *given, struct hutch__review_job *job,
                        hutch_error **err)
{
    hutch_review_options *options = &job->options;
    bool applies = job->action == HUTCH_REVIEW_APPLY;
    HUTCH_TRY(hutch__sized_copy(options, sizeof(*options), given, err));
    unsigned flags = applies ? HUTCH_APPLY_GIT : 0;
    if (job->action != HUTCH_REVIEW_DIFF)
        flags |= HUTCH_REVIEW_CHECK_ONLY;
    HUTCH_TRY(hutch__flags_check(options->flags, flags, err));
    if (options->expected_digest && !applies)
        return hutch__fail(err, HUTCH_EINVALID,
                           "only an apply takes a digest; leave that option out");
    if (options->expected_digest && !hutch__text_matches(options->expected_digest, "[0-9a-f]{64}"))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "a digest is the 64 hex digits that `hutch diff` reports; give all of them");
    /* Or a filter that found nothing would apply everything. */
    if (options->paths && !*options->paths)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the list of paths is empty; leave it out to mean all");
    return 0;
}

static int stop_and_act(hutch_sandbox *sandbox, const struct hutch__call *call,
                        struct hutch__container *container, const struct hutch__review_job *job,
                        hutch_error **err)
{
    /* A call that is going to be refused must not end the sandbox's processes. */
    if (container->running) {
        struct hutch__review_job check = *job;
        check.options.flags |= HUTCH_REVIEW_CHECK_ONLY;
        HUTCH_TRY(call->engine->review->act(call, container, &check, err));
    }
    HUTCH_TRY(hutch_sandbox_stop(sandbox, job->options.cancel, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, sandbox->container_name, err));
    /* Another client may have woken it since. */
    HUTCH_TRY(find_reviewed(sandbox, call, container, err));
    HUTCH_TRY(call->engine->stop(call, container, 0, err));
    return call->engine->review->act(call, container, job, err);
}

static int act(hutch_sandbox *sandbox, struct hutch__review_job job,
               const hutch_review_options *given, hutch_error **err)
{
    HUTCH_TRY(read_options(given, &job, err));
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, job.options.cancel, &call, err));
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(find_reviewed(sandbox, &call, &container, err));
    if (job.action == HUTCH_REVIEW_DIFF || job.options.flags & HUTCH_REVIEW_CHECK_ONLY)
        return call.engine->review->act(&call, &container, &job, err);
    HUTCH_AUTO(hutch_error) warning = NULL;
    job.warning = &warning;
    int r = stop_and_act(sandbox, &call, &container, &job, err);
    if (r == 0 && warning && sandbox->callbacks.on_warning)
        sandbox->callbacks.on_warning(sandbox->callbacks.user_data, hutch_error_message(warning));
    return r;
}

int hutch_review_diff(hutch_sandbox *sandbox, const hutch_review_options *options,
                      char digest[HUTCH_DIGEST_SIZE], hutch_error **err)
{
    return act(sandbox, (struct hutch__review_job){ HUTCH_REVIEW_DIFF, .digest = digest }, options,
               err);
}

int hutch_review_apply(hutch_sandbox *sandbox, const hutch_review_options *options,
                       hutch_error **err)
{
    return act(sandbox, (struct hutch__review_job){ HUTCH_REVIEW_APPLY }, options, err);
}

int hutch_review_discard(hutch_sandbox *sandbox, const hutch_review_options *options,
                         hutch_error **err)
{
    return act(sandbox, (struct hutch__review_job){ HUTCH_REVIEW_DISCARD }, options, err);
}
