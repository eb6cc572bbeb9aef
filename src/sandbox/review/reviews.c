#include "sandbox/review/reviews.h"

#include "base/file.h"
#include "engine/review_ops.h"
#include "review/clone/copy.h"
#include "review/record.h"
#include "review/recovery.h"
#include "review/review.h"
#include "review/store/history.h"

static void warn(const struct hutch__call *call, const hutch_error *warning)
{
    if (warning && call->on_warning)
        call->on_warning(call->warning_data, hutch_error_message(warning));
}

static int make_clones(const struct hutch__call *call, struct hutch__review *review,
                       hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__volume_open_project(&review->volumes[i], err));
    HUTCH_TRY(call->engine->review->delete_tree(call, review->directory, err));
    HUTCH_TRY(hutch__directory_make_all(review->directory, err));
    HUTCH_TRY(hutch__git_install(call->home.text, err));
    HUTCH_TRY(hutch__review_lock(review, err));
    HUTCH_AUTO_PROJECT_LOCK(lock);
    HUTCH_TRY(hutch__lock_projects_to_read(review, &lock, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(hutch__clone_make(&review->volumes[i], err));
    return 0;
}

int hutch__reviews_prepare_start(const struct hutch__call *call, const char *container_name,
                                 const json_t *manifest, hutch_error **err)
{
    HUTCH_AUTO(hutch_error) warning = NULL;
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_spec(call, call->spec, container_name,
                                      json_object_get(manifest, "sources"), &review, err));
    if (!review.count)
        return 0;
    review.warning = &warning;
    if (hutch__review_has_clones(&review)) {
        HUTCH_TRY(hutch__review_open(&review, err));
        HUTCH_TRY(hutch__review_refresh(&review, err));
    } else {
        int r = make_clones(call, &review, err);
        hutch__review_clear(&review);
        if (r < 0) {
            hutch__reviews_remove(call, container_name, NULL);
            return r;
        }
    }
    hutch__review_clear(&review);
    warn(call, warning);
    return 0;
}

int hutch__reviews_remove(const struct hutch__call *call, const char *container_name,
                          hutch_error **err)
{
    struct hutch__path directory = hutch__review_directory(call, container_name);
    if (!call->engine->review || access(directory.text, F_OK) < 0)
        return 0;
    struct hutch__call uncancelled = *call;
    uncancelled.cancel = NULL;
    return call->engine->review->delete_tree(&uncancelled, directory.text, err);
}

static int record_step(const struct hutch__call *call, const char *container_name,
                       const char *command, hutch_error **err)
{
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_spec(call, call->spec, container_name, NULL, &review, err));
    if (!hutch__review_has_clones(&review))
        return 0;
    HUTCH_TRY(hutch__review_open(&review, err));
    return hutch__record_step(&review, HUTCH_STEP_COMMAND, command, NULL, err);
}

void hutch__sandbox_record_step(hutch_sandbox *sandbox, const char *command)
{
    if (!hutch__spec_count_mounts(sandbox->spec, HUTCH_MOUNT_REVIEW))
        return;
    struct hutch__call call;
    if (hutch__sandbox_call(sandbox, NULL, &call, NULL) < 0)
        return;
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = record_step(&call, sandbox->container_name, command, &problem);
    /* The sandbox may have been destroyed meanwhile. */
    if (r == 0 || access(hutch__review_directory(&call, sandbox->container_name).text, F_OK) < 0)
        return;
    hutch__error_wrap(&problem, r, "this step is not in the history");
    warn(&call, problem);
}
