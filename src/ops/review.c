/* The public calls on review volumes. They check their options, open the sandbox's review, and
 * leave the rest to review/. No request to the guest is involved. */
#include "review/review.h"

#include "base/sized.h"
#include "base/text.h"
#include "engine/review_ops.h"
#include "sandbox/ownership.h"
#include "sandbox/volumes.h"

#define CONFLICT_FLAGS (HUTCH_CONFLICT_HOST | HUTCH_CONFLICT_SANDBOX | HUTCH_CONFLICT_MARKERS)
#define FILTER_FLAGS (HUTCH_APPLY_GIT | HUTCH_REVIEW_IGNORED)

struct request {
    hutch_sandbox *sandbox;
    hutch_review_options options;
    struct hutch__call call;
    struct hutch__review review;
    hutch_error *warning;
};

static void request_clear(struct request *request)
{
    hutch__review_clear(&request->review);
    hutch__error_clear(&request->warning);
}

#define AUTO_REQUEST(name, sandbox_object)                                                         \
    HUTCH_CLEANUP(request_clear)                                                                   \
    struct request name = { .sandbox = (sandbox_object), .review = HUTCH_NO_REVIEW }

/* The members of the options that a call takes, besides `cancel`. */
enum {
    TAKES_PATHS = 1 << 0,
    TAKES_EXCLUDE = 1 << 1,
    TAKES_DIGEST = 1 << 2,
};

static int check_digest(const char *digest, unsigned members, hutch_error **err)
{
    const size_t length = HUTCH_DIGEST_SIZE - 1;
    if (digest && !(members & TAKES_DIGEST))
        return hutch__fail(err, HUTCH_EINVALID,
                           "only an apply of files takes a digest; leave that option out");
    if (digest && !hutch__text_consists_of(digest, HUTCH_HEX_DIGITS, length, length))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "a digest is the 64 hex digits that `hutch diff` reports; give all of them");
    return 0;
}

static int read_options(struct request *request, const hutch_review_options *given,
                        unsigned allowed_flags, unsigned members, hutch_error **err)
{
    hutch_review_options *options = &request->options;
    HUTCH_TRY(hutch__sized_copy(options, sizeof(*options), given, err));
    HUTCH_TRY(hutch__flags_check(options->flags, allowed_flags, err));
    /* An empty list must not mean "all paths". If it did, a caller whose filter matched nothing
     * would apply or discard everything. */
    if (options->paths && !*options->paths)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the list of paths is empty; leave it out to mean all");
    if (options->paths && !(members & TAKES_PATHS))
        return hutch__fail(err, HUTCH_EINVALID,
                           "an undo takes whole steps; leave out the paths, or discard them");
    if (options->exclude && !*options->exclude)
        options->exclude = NULL;
    if (options->exclude && !(members & TAKES_EXCLUDE))
        return hutch__fail(err, HUTCH_EINVALID,
                           "only a diff, an apply of files and a discard can exclude paths");
    if (options->step && !(options->flags & HUTCH_REVIEW_STEP))
        return hutch__fail(err, HUTCH_EINVALID, "a step needs the flag HUTCH_REVIEW_STEP");
    return check_digest(options->expected_digest, members, err);
}

/* Says why the sandbox's own options lead to no clones. The container may also know of volumes that
 * this object was not given. */
static int find_volumes_of_container(struct request *request, hutch_error **err)
{
    const struct hutch__call *call = &request->call;
    const char *id = hutch_sandbox_id(request->sandbox);
    HUTCH_AUTO_CONTAINER(container);
    hutch__review_clear(&request->review);
    HUTCH_TRY(hutch__sandbox_require_container(request->sandbox, call, &container, err));
    HUTCH_TRY(hutch__review_from_container(call, &container, &request->review, err));
    if (!request->review.count)
        return hutch__fail(err, HUTCH_EINVALID,
                           "sandbox '%.200s' has no review volume; create one with --review .", id);
    HUTCH_TRY(hutch__volumes_recheck(container.manifest, call->home.text, err));
    if (!hutch__review_has_clones(&request->review))
        return hutch__fail(err, HUTCH_ESTATE,
                           "the copy of the project that sandbox '%.200s' works on is missing from "
                           "'%s'; use the HUTCH_HOME that it was created with",
                           id, request->review.directory);
    return 0;
}

static int begin(struct request *request, hutch_error **err)
{
    const hutch_sandbox *sandbox = request->sandbox;
    struct hutch__call *call = &request->call;
    struct hutch__review *review = &request->review;
    HUTCH_TRY(hutch__sandbox_call(sandbox, request->options.cancel, call, err));
    if (!call->engine->review)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the %s engine has no review volumes; use an engine on this machine",
                           call->engine->name);
    /* Usually the engine is not asked, which would take longer than a diff. */
    HUTCH_TRY(
        hutch__review_from_spec(call, call->spec, sandbox->container_name, NULL, review, err));
    if (!review->count || !hutch__review_has_clones(review))
        HUTCH_TRY(find_volumes_of_container(request, err));
    review->options = &request->options;
    review->warning = &request->warning;
    return hutch__review_open(review, err);
}

/* Begins a call that may write to the clones. */
static int begin_to_write(struct request *request, hutch_error **err)
{
    HUTCH_TRY(begin(request, err));
    if (request->call.engine->review->release_reserve)
        request->call.engine->review->release_reserve(&request->call);
    return 0;
}

/* Returns `result`. The warning comes after the lock is released, so its callback may use the
 * sandbox. */
static int finish(struct request *request, int result)
{
    hutch__review_clear(&request->review);
    if (request->warning && request->call.on_warning)
        request->call.on_warning(request->call.warning_data, hutch_error_message(request->warning));
    return result;
}

int hutch_review_diff(hutch_sandbox *sandbox, const hutch_review_options *options,
                      char digest[HUTCH_DIGEST_SIZE], hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    HUTCH_TRY(read_options(&request, options, FILTER_FLAGS | HUTCH_REVIEW_STEP,
                           TAKES_PATHS | TAKES_EXCLUDE, err));
    uint64_t flags = request.options.flags;
    if (flags & HUTCH_REVIEW_STEP && (flags & FILTER_FLAGS || request.options.exclude))
        return hutch__fail(err, HUTCH_EINVALID,
                           "a step is shown as it was recorded, so leave out --ignored, --git and "
                           "--exclude; paths can narrow it");
    HUTCH_TRY(begin(&request, err));
    return finish(&request, hutch__review_diff(&request.review, digest, err));
}

int hutch_review_apply(hutch_sandbox *sandbox, const hutch_review_options *options,
                       hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    HUTCH_TRY(read_options(&request, options,
                           FILTER_FLAGS | CONFLICT_FLAGS | HUTCH_REVIEW_CHECK_ONLY,
                           TAKES_PATHS | TAKES_EXCLUDE | TAKES_DIGEST, err));
    if (__builtin_popcountll(request.options.flags & CONFLICT_FLAGS) > 1)
        return hutch__fail(err, HUTCH_EINVALID, "give only one of the HUTCH_CONFLICT flags");
    HUTCH_TRY(begin_to_write(&request, err));
    return finish(&request, hutch__review_apply(&request.review, err));
}

int hutch_review_discard(hutch_sandbox *sandbox, const hutch_review_options *options,
                         hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    HUTCH_TRY(read_options(&request, options, HUTCH_REVIEW_IGNORED | HUTCH_REVIEW_CHECK_ONLY,
                           TAKES_PATHS | TAKES_EXCLUDE, err));
    HUTCH_TRY(begin_to_write(&request, err));
    return finish(&request, hutch__review_discard(&request.review, err));
}

int hutch_review_branch(hutch_sandbox *sandbox, const char *name,
                        const hutch_review_options *options, hutch_branch_fn visit,
                        hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    HUTCH_TRY(read_options(&request, options, 0, TAKES_PATHS, err));
    if (!name)
        return hutch__fail(err, HUTCH_EINVALID, "the branch needs a name");
    HUTCH_TRY(begin(&request, err));
    return finish(&request, hutch__review_branch(&request.review, name, visit, err));
}

int hutch_review_history(hutch_sandbox *sandbox, hutch_step_fn visit, void *user_data,
                         hutch_cancel *cancel, hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    request.options.cancel = cancel;
    HUTCH_TRY(begin(&request, err));
    return finish(&request, hutch__review_history(&request.review, visit, user_data, err));
}

int hutch_review_undo(hutch_sandbox *sandbox, const hutch_review_options *options,
                      hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    const unsigned choices = HUTCH_REVIEW_STEP | HUTCH_UNDO_APPLY;
    HUTCH_TRY(read_options(&request, options, choices, 0, err));
    if (request.options.flags == choices)
        return hutch__fail(err, HUTCH_EINVALID,
                           "an undo either goes back to a step or takes back an apply; choose one");
    HUTCH_TRY(begin_to_write(&request, err));
    return finish(&request, hutch__review_undo(&request.review, err));
}
