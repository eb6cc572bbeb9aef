/* The public calls on review volumes. They check their options, open the sandbox's review, and
 * leave the rest to review/. No request to the guest is involved. */
#include "review/review.h"

#include "base/sized.h"
#include "base/text.h"
#include "engine/review_ops.h"
#include "ops/root_diff.h"
#include "sandbox/ownership.h"
#include "sandbox/review/conversion.h"
#include "sandbox/review/stored.h"
#include "sandbox/volumes.h"

#define CONFLICT_FLAGS (HUTCH_CONFLICT_HOST | HUTCH_CONFLICT_SANDBOX | HUTCH_CONFLICT_MARKERS)
#define FILTER_FLAGS (HUTCH_APPLY_GIT | HUTCH_REVIEW_IGNORED)

struct request {
    hutch_sandbox *sandbox;
    hutch_review_options options;
    struct hutch__call call;
    struct hutch__review review;
    hutch_error *warning;
    bool is_diff;
    bool writes; /* it may write to the clones */
    /* The sandbox is running on overlays, and the clones are only for this call; see
     * sandbox/review/conversion.h. */
    bool has_temporary_clones;
};

static void request_clear(struct request *request)
{
    hutch__review_end(&request->review, false);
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

static int convert_overlays(struct request *request, bool stops, hutch_error **err)
{
    const struct hutch__call *call = &request->call;
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__call_lock(call, &lock, request->sandbox->container_name, err));
    HUTCH_TRY(hutch__sandbox_require_container(request->sandbox, call, &container, err));
    request->has_temporary_clones = false;
    /* Another call may have done it meanwhile. */
    if (!hutch__review_has_overlays(&request->review))
        return 0;
    if (stops) {
        HUTCH_TRY(call->engine->stop(call, &container, 0, err));
        container.running = false;
    }
    request->has_temporary_clones = container.running;
    return hutch__conversion_run(call, &container, &request->review, err);
}

static int fail_without_volume(const struct request *request, hutch_error **err)
{
    const char *id = hutch_sandbox_id(request->sandbox);
    const hutch_review_options *options = &request->options;
    if (request->is_diff && request->call.engine->review->read_root &&
        !(options->flags & HUTCH_REVIEW_STEP))
        return hutch__fail(err, HUTCH_EINVALID,
                           "sandbox '%.200s' has no review volume; to see its changes since its "
                           "checkpoint or image, name a path, as in `hutch diff %.200s /app`",
                           id, id);
    return hutch__fail(err, HUTCH_EINVALID,
                       "sandbox '%.200s' has no review volume; create one with --review .", id);
}

/* Says why the sandbox's own options lead to no clones. The container may also know of volumes that
 * this object was not given. */
static int find_volumes_of_container(struct request *request, bool stops, hutch_error **err)
{
    const struct hutch__call *call = &request->call;
    const char *id = hutch_sandbox_id(request->sandbox);
    HUTCH_AUTO_CONTAINER(container);
    hutch__review_clear(&request->review);
    HUTCH_TRY(hutch__sandbox_require_container(request->sandbox, call, &container, err));
    HUTCH_TRY(hutch__review_from_container(call, &container, &request->review, err));
    if (!request->review.count)
        return fail_without_volume(request, err);
    HUTCH_TRY(hutch__volumes_recheck(container.manifest, call->home.text, err));
    request->review.warning = &request->warning;
    if (hutch__review_has_overlays(&request->review))
        return convert_overlays(request, stops, err);
    if (hutch__review_has_clones(&request->review))
        return 0;
    HUTCH_TRY(hutch__stored_review_check_absent(&container, &request->review, err));
    return hutch__fail(err, HUTCH_ESTATE,
                       "the copy of the project that sandbox '%.200s' works on has been deleted "
                       "from '%s'; stop the sandbox, and its next start makes a new one",
                       id, request->review.directory);
}

static int open_review(struct request *request, hutch_error **err)
{
    request->review.options = &request->options;
    request->review.warning = &request->warning;
    return hutch__review_open(&request->review, err);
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
    if (!hutch__review_has_clones(review))
        HUTCH_TRY(find_volumes_of_container(request, false, err));
    return open_review(request, err);
}

typedef int (*review_fn)(struct hutch__review *review, hutch_error **err);

/* Nothing can be written to an overlay that is in use. A stop ends the sandbox's processes, so
 * `check` first makes sure that the call will not be refused afterwards. It may be NULL. */
static int stop_for_conversion(struct request *request, review_fn check, hutch_error **err)
{
    hutch_review_options only_check = request->options;
    only_check.flags |= HUTCH_REVIEW_CHECK_ONLY;
    only_check.on_change = NULL;
    only_check.on_left_out = NULL;
    request->review.options = &only_check;
    int r = check ? check(&request->review, err) : 0;
    hutch__review_clear(&request->review);
    HUTCH_TRY(r);
    HUTCH_TRY(hutch_sandbox_stop(request->sandbox, request->options.cancel, err));
    HUTCH_TRY(find_volumes_of_container(request, true, err));
    return open_review(request, err);
}

/* Begins a call that may write to the clones. `check` is that call, if it can be made only as a
 * check. */
static int begin_to_write(struct request *request, review_fn check, hutch_error **err)
{
    HUTCH_TRY(begin(request, err));
    request->writes = !(request->options.flags & HUTCH_REVIEW_CHECK_ONLY);
    if (request->writes && request->has_temporary_clones)
        HUTCH_TRY(stop_for_conversion(request, check, err));
    if (request->call.engine->review->release_reserve)
        request->call.engine->review->release_reserve(&request->call);
    return 0;
}

/* Returns `result`. The warning comes after the lock is released, so its callback may use the
 * sandbox. */
static int finish(struct request *request, int result)
{
    hutch__review_end(&request->review, request->writes);
    if (request->warning && request->call.on_warning)
        request->call.on_warning(request->call.warning_data, hutch_error_message(request->warning));
    return result;
}

int hutch_review_diff(hutch_sandbox *sandbox, const hutch_review_options *options,
                      char digest[HUTCH_DIGEST_SIZE], hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    HUTCH_TRY(read_options(&request, options,
                           FILTER_FLAGS | HUTCH_REVIEW_STEP | HUTCH_DIFF_NO_BINARY,
                           TAKES_PATHS | TAKES_EXCLUDE, err));
    uint64_t flags = request.options.flags;
    if (flags & HUTCH_REVIEW_STEP && (flags & FILTER_FLAGS || request.options.exclude))
        return hutch__fail(err, HUTCH_EINVALID,
                           "a step is shown as it was recorded, so leave out --ignored, --git and "
                           "--exclude; paths can narrow it");
    request.is_diff = true;
    int is_outside = hutch__root_diff_is_asked_for(sandbox, &request.options, err);
    HUTCH_TRY(is_outside);
    if (is_outside)
        return hutch__root_diff(sandbox, &request.options, digest, err);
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
    HUTCH_TRY(begin_to_write(&request, hutch__review_apply, err));
    return finish(&request, hutch__review_apply(&request.review, err));
}

int hutch_review_discard(hutch_sandbox *sandbox, const hutch_review_options *options,
                         hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    HUTCH_TRY(read_options(&request, options, HUTCH_REVIEW_IGNORED | HUTCH_REVIEW_CHECK_ONLY,
                           TAKES_PATHS | TAKES_EXCLUDE, err));
    HUTCH_TRY(begin_to_write(&request, hutch__review_discard, err));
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
    int r = hutch__review_branch(&request.review, name, visit, err);
    if (hutch__review_take_over_after(&request.review, r, err))
        r = hutch__review_branch(&request.review, name, visit, err);
    return finish(&request, r);
}

int hutch_review_check_commits(hutch_sandbox *sandbox, hutch_cancel *cancel, hutch_error **err)
{
    AUTO_REQUEST(request, sandbox);
    request.options.cancel = cancel;
    HUTCH_TRY(begin(&request, err));
    int r = hutch__review_check_commits(&request.review, err);
    if (hutch__review_take_over_after(&request.review, r, err))
        r = hutch__review_check_commits(&request.review, err);
    return finish(&request, r);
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
    HUTCH_TRY(begin_to_write(&request, NULL, err));
    return finish(&request, hutch__review_undo(&request.review, err));
}
