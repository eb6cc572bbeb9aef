#include "ops/root_diff.h"

#include "engine/review_ops.h"
#include "review/root/diff.h"
#include "review/user_paths.h"
#include "sandbox/ownership.h"

/* The first of the caller's paths of each kind, or NULL. */
struct path_kinds {
    const char *reviewed;
    const char *outside;
};

static int sort_paths(const struct hutch__review *review, const char *const *paths,
                      struct path_kinds *out, hutch_error **err)
{
    *out = (struct path_kinds){ 0 };
    for (; *paths; paths++) {
        int is_reviewed = hutch__path_is_for_review(review, *paths, err);
        HUTCH_TRY(is_reviewed);
        const char **first = is_reviewed ? &out->reviewed : &out->outside;
        if (!*first)
            *first = *paths;
    }
    return 0;
}

static int refuse_engine(const struct hutch__call *call, bool has_volumes, const char *path,
                         hutch_error **err)
{
    /* Beside a review volume, the path is most likely a mistyped one of that volume. */
    return hutch__fail(err, has_volumes ? HUTCH_ENOT_FOUND : HUTCH_EUNSUPPORTED,
                       "no review volume has '%.300s', and the %s engine cannot compare other "
                       "paths with a checkpoint or an image; use the embedded engine, or run `git "
                       "diff` in the sandbox",
                       path, call->engine->name);
}

int hutch__root_diff_is_asked_for(const hutch_sandbox *sandbox, const hutch_review_options *options,
                                  hutch_error **err)
{
    if (!options->paths)
        return 0;
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, options->cancel, &call, err));
    if (!call.engine->review)
        return refuse_engine(&call, false, *options->paths, err);
    HUTCH_AUTO_REVIEW(review);
    struct path_kinds kinds;
    HUTCH_TRY(
        hutch__review_from_spec(&call, call.spec, sandbox->container_name, NULL, &review, err));
    HUTCH_TRY(sort_paths(&review, options->paths, &kinds, err));
    if (!kinds.outside)
        return 0;

    /* The container may know of review volumes that this object was not given. */
    HUTCH_AUTO_CONTAINER(container);
    hutch__review_clear(&review);
    HUTCH_TRY(hutch__sandbox_require_container(sandbox, &call, &container, err));
    HUTCH_TRY(hutch__review_from_container(&call, &container, &review, err));
    HUTCH_TRY(sort_paths(&review, options->paths, &kinds, err));
    if (!kinds.outside)
        return 0;
    if (!call.engine->review->read_root)
        return refuse_engine(&call, review.count > 0, kinds.outside, err);
    int code = review.count ? HUTCH_ENOT_FOUND : HUTCH_EINVALID;
    if (options->flags & HUTCH_REVIEW_STEP)
        return hutch__fail(err, code,
                           "no review volume has '%.300s', and only those have steps; leave out "
                           "--step to see all changes there",
                           kinds.outside);
    if (kinds.reviewed)
        return hutch__fail(err, code,
                           "no review volume has '%.300s', so it cannot be in one diff with "
                           "'%.300s'; ask for each in a diff of its own",
                           kinds.outside, kinds.reviewed);
    return 1;
}

static int list_changes(void *diff, const struct hutch__root *root, hutch_error **err)
{
    return hutch__root_diff_read(diff, root, err);
}

/* The lock keeps a save, a reset and a destroy from moving the files. */
static int read_with_lock(const hutch_sandbox *sandbox, const struct hutch__call *call,
                          struct hutch__root_diff *diff, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__call_lock(call, &lock, sandbox->container_name, err));
    HUTCH_TRY(hutch__sandbox_require_container(sandbox, call, &container, err));
    return call->engine->review->read_root(call, &container, list_changes, diff, err);
}

int hutch__root_diff(const hutch_sandbox *sandbox, const hutch_review_options *options,
                     char *digest, hutch_error **err)
{
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, options->cancel, &call, err));
    HUTCH_AUTO(hutch_error) warning = NULL;
    HUTCH_CLEANUP(hutch__root_diff_clear)
    struct hutch__root_diff diff = { .review = HUTCH_NO_REVIEW };
    diff.review.options = options;
    diff.review.cancel = call.cancel;
    diff.review.warning = &warning;
    diff.review.git = hutch__git_new(call.home.text, call.timeout_ms, call.cancel);
    if (!diff.review.git)
        return hutch__fail_memory(err);
    HUTCH_TRY(read_with_lock(sandbox, &call, &diff, err));
    HUTCH_TRY(hutch__root_diff_report(&diff, digest, err));
    if (warning && call.on_warning)
        call.on_warning(call.warning_data, hutch_error_message(warning));
    return 0;
}
