/* The public calls on review volumes. They find the sandbox's volumes, stop it where that is
 * needed, and leave the rest to review/. */
#include "review/review.h"

#include "base/sized.h"
#include "base/text.h"
#include "engine/review_ops.h"
#include "sandbox/ownership.h"
#include "sandbox/volumes.h"
#include "state/lock.h"

/* The state of one diff, apply or discard. No request to the guest is involved. */
struct request {
    hutch_sandbox *sandbox;
    hutch_review_options options;
    struct hutch__call call;
    struct hutch__container container;
    struct hutch__review review;
    hutch_error *warning;
};

static void request_clear(struct request *request)
{
    hutch__review_clear(&request->review);
    hutch__container_clear(&request->container);
    hutch__error_clear(&request->warning);
}

#define AUTO_REQUEST(name, sandbox_object)                                                         \
    HUTCH_CLEANUP(request_clear) struct request name = { .sandbox = (sandbox_object) }

typedef int (*review_fn)(const struct hutch__review *review, hutch_error **err);

static int read_options(struct request *request, const hutch_review_options *given,
                        unsigned allowed_flags, hutch_error **err)
{
    hutch_review_options *options = &request->options;
    HUTCH_TRY(hutch__sized_copy(options, sizeof(*options), given, err));
    HUTCH_TRY(hutch__flags_check(options->flags, allowed_flags, err));
    /* An empty list must not mean "all paths". If it did, a caller whose filter matched nothing
     * would apply or discard everything. */
    if (options->paths && !*options->paths)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the list of paths is empty; leave it out to mean all");
    return 0;
}

static int refuse_digest(const hutch_review_options *options, hutch_error **err)
{
    if (options->expected_digest)
        return hutch__fail(err, HUTCH_EINVALID,
                           "only an apply takes a digest; leave that option out");
    return 0;
}

static int check_digest_format(const hutch_review_options *options, hutch_error **err)
{
    const size_t length = HUTCH_DIGEST_SIZE - 1;
    if (options->expected_digest &&
        !hutch__text_consists_of(options->expected_digest, HUTCH_HEX_DIGITS, length, length))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "a digest is the 64 hex digits that `hutch diff` reports; give all of them");
    return 0;
}

/* Looks the container up, and lists its review volumes without opening them. */
static int find_volumes(struct request *request, hutch_error **err)
{
    const struct hutch__call *call = &request->call;
    hutch__review_clear(&request->review);
    hutch__container_clear(&request->container);
    HUTCH_TRY(hutch__sandbox_require_container(request->sandbox, call, &request->container, err));
    HUTCH_TRY(hutch__review_from_container(call, &request->container, &request->review, err));
    if (!request->review.count)
        return hutch__fail(
            err, HUTCH_EINVALID,
            "sandbox '%.200s' has no review volume; create one with --review HOST:PATH",
            hutch_sandbox_id(request->sandbox));
    request->review.options = &request->options;
    request->review.warning = &request->warning;
    return hutch__volumes_recheck(request->container.manifest, call->home.text, err);
}

static int begin_request(struct request *request, hutch_error **err)
{
    HUTCH_TRY(hutch__sandbox_call(request->sandbox, request->options.cancel, &request->call, err));
    const struct hutch__engine *engine = request->call.engine;
    if (!engine->review)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the %s engine has no review volumes; use the embedded engine",
                           engine->name);
    return find_volumes(request, err);
}

static int stop_and_run(struct request *request, review_fn run, hutch_error **err)
{
    const struct hutch__call *call = &request->call;
    HUTCH_TRY(hutch_sandbox_stop(request->sandbox, request->options.cancel, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, request->sandbox->container_name, err));
    /* Another client may have restarted the sandbox before the lock was taken, so the container is
     * looked up and stopped again. */
    HUTCH_TRY(find_volumes(request, err));
    HUTCH_TRY(call->engine->stop(call, &request->container, 0, err));
    HUTCH_TRY(hutch__review_open(&request->review, err));
    /* If the disk is full, the engine frees space that it has set aside for an apply or a discard.
     * That comes after the stop, since a running sandbox could fill the space at once. */
    if (call->engine->review->release_reserve)
        call->engine->review->release_reserve(call);
    return run(&request->review, err);
}

/* Runs an apply or a discard. `check` tests whether the call would be refused, and `run` does the
 * work once the sandbox has stopped. */
static int check_and_run(struct request *request, review_fn check, review_fn run, hutch_error **err)
{
    HUTCH_TRY(begin_request(request, err));
    bool is_check_only = request->options.flags & HUTCH_REVIEW_CHECK_ONLY;
    /* Stopping the sandbox ends its processes, so first make sure that the apply or discard will
     * not be refused afterwards. */
    if (is_check_only || request->container.running) {
        HUTCH_TRY(hutch__review_open(&request->review, err));
        HUTCH_TRY(check(&request->review, err));
    }
    if (is_check_only)
        return 0;
    HUTCH_TRY(stop_and_run(request, run, err));
    const hutch_sandbox *sandbox = request->sandbox;
    if (request->warning && sandbox->callbacks.on_warning)
        sandbox->callbacks.on_warning(sandbox->callbacks.user_data,
                                      hutch_error_message(request->warning));
    return 0;
}

int hutch_review_diff(hutch_sandbox *sandbox, const hutch_review_options *options,
                      char digest[HUTCH_DIGEST_SIZE], hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    HUTCH_TRY(read_options(&request, options, 0, err));
    HUTCH_TRY(refuse_digest(&request.options, err));
    HUTCH_TRY(begin_request(&request, err));
    HUTCH_TRY(hutch__review_open(&request.review, err));
    return hutch__review_diff(&request.review, digest, err);
}

int hutch_review_apply(hutch_sandbox *sandbox, const hutch_review_options *options,
                       hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    HUTCH_TRY(read_options(&request, options, HUTCH_APPLY_GIT | HUTCH_REVIEW_CHECK_ONLY, err));
    HUTCH_TRY(check_digest_format(&request.options, err));
    return check_and_run(&request, hutch__review_check_apply, hutch__review_apply, err);
}

int hutch_review_discard(hutch_sandbox *sandbox, const hutch_review_options *options,
                         hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    HUTCH_TRY(read_options(&request, options, HUTCH_REVIEW_CHECK_ONLY, err));
    HUTCH_TRY(refuse_digest(&request.options, err));
    return check_and_run(&request, hutch__review_check_discard, hutch__review_discard, err);
}
