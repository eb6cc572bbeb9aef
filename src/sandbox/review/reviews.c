#include "sandbox/review/reviews.h"

#include <string.h>

#include "base/file.h"
#include "checkpoint/review_changes.h"
#include "review/record.h"
#include "review/review.h"
#include "review/saved/saved.h"
#include "review/store/history.h"
#include "sandbox/ownership.h"
#include "sandbox/review/clones.h"
#include "sandbox/review/conversion.h"
#include "sandbox/review/drafts.h"
#include "sandbox/review/stored.h"
#include "sandbox/review/unapplied.h"
#include "sandbox/volumes.h"

/* A suspended `hutch apply` must not hold up the answer to a command for long. */
enum { STEP_LOCK_WAIT_MS = 30000 };

static void warn(const struct hutch__call *call, const hutch_error *warning)
{
    if (warning && call->on_warning)
        call->on_warning(call->warning_data, hutch_error_message(warning));
}

static int check_volumes(const struct hutch__call *call, const json_t *manifest,
                         const struct hutch__review *review, hutch_error **err)
{
    const char *changes = hutch__review_changes_id(manifest);
    if (!changes)
        return 0;
    return hutch__saved_check_volumes(review, hutch__review_changes_directory(call, changes).text,
                                      err);
}

/* An existing container keeps its projects, however much they have changed since its creation. */
static int add_saved_changes(const struct hutch__call *call, const json_t *manifest,
                             struct hutch__review *review, bool is_new, hutch_error **err)
{
    const char *changes = hutch__review_changes_id(manifest);
    if (!changes)
        return 0;
    struct hutch__path directory = hutch__review_changes_directory(call, changes);
    if (is_new)
        HUTCH_TRY(hutch__saved_check_projects(review, directory.text, err));
    HUTCH_AUTO(hutch_error) warning = NULL;
    HUTCH_TRY(hutch__saved_restore(review, directory.text, &warning, err));
    warn(call, warning);
    return 0;
}

static int make_clones(const struct hutch__call *call, const char *id, const json_t *manifest,
                       struct hutch__review *review, bool is_new, hutch_error **err)
{
    HUTCH_TRY(hutch__clones_delete_at(call, review->directory, err));
    int r = hutch__clones_make(call, review, err);
    if (r == 0)
        r = add_saved_changes(call, manifest, review, is_new, err);
    if (r == 0)
        r = hutch__stored_review_save(review, id, manifest, err);
    if (r < 0)
        hutch__clones_delete_at(call, review->directory, NULL);
    return r;
}

static int refresh_clones(const struct hutch__call *call, struct hutch__review *review,
                          hutch_error **err)
{
    /* The sandbox may have filled the disk, and has to start before anyone can delete from inside.
     */
    if (call->engine->review->release_reserve)
        call->engine->review->release_reserve(call);
    HUTCH_TRY(hutch__review_open(review, err));
    return hutch__review_refresh(review, err);
}

/* A new mount inside a volume could hide some of the changes. */
static bool shows_all_of(const struct hutch__volume *volume, const struct hutch__volume *earlier)
{
    if (strcmp(volume->target, earlier->target) != 0)
        return false;
    for (size_t i = 0; i < volume->mount_point_count; i++)
        if (!hutch__volume_hides(earlier, volume->mount_points[i].path))
            return false;
    return true;
}

static bool can_take_up(const struct hutch__review *review, const struct hutch__review *earlier)
{
    size_t matches = 0;
    for (size_t i = 0; i < review->count; i++)
        for (size_t k = 0; k < earlier->count; k++)
            matches += shows_all_of(&review->volumes[i], &earlier->volumes[k]);
    return matches == earlier->count && hutch__review_has_clones(review);
}

/* Clones that began without the changes of the new container's checkpoint would lack them. */
static bool has_same_saved_changes(const json_t *manifest, const json_t *earlier_manifest)
{
    const char *changes = hutch__review_changes_id(manifest);
    const char *earlier = hutch__review_changes_id(earlier_manifest);
    return !changes || (earlier && strcmp(changes, earlier) == 0);
}

/* Deals with the review of an earlier container that was deleted without hutch. It is kept if the
 * new container has the same volumes, and is otherwise deleted, unless that would lose changes. */
static int take_up_or_delete(const struct hutch__call *call,
                             const struct hutch__create_request *request,
                             const struct hutch__review *review, bool *is_taken_up,
                             hutch_error **err)
{
    const char *name = request->name;
    HUTCH_AUTO_CONTAINER(gone);
    HUTCH_TRY(hutch__stored_review_load(call, name, &gone, err));
    if (!hutch__container_exists(&gone))
        return 0;
    HUTCH_AUTO_REVIEW(earlier);
    HUTCH_TRY(hutch__review_from_container(call, &gone, &earlier, err));
    *is_taken_up =
        can_take_up(review, &earlier) && has_same_saved_changes(request->manifest, gone.manifest);
    if (*is_taken_up)
        return 0;
    HUTCH_TRY(hutch__refuse_if_unapplied(call, &(struct hutch__container){ .name = name }, err));
    return hutch__clones_delete(call, name, err);
}

/* A mount that has gone would leave its empty mount point in the clone, as if that were a change.
 */
static size_t count_mount_points(const struct hutch__review *review)
{
    size_t count = 0;
    for (size_t i = 0; i < review->count; i++)
        count += review->volumes[i].mount_point_count;
    return count;
}

int hutch__reviews_check_replacement(const struct hutch__call *call,
                                     const struct hutch__container *container, hutch_error **err)
{
    if (!call->engine->review || !container->manifest)
        return 0;
    HUTCH_AUTO_REVIEW(earlier);
    HUTCH_TRY(hutch__review_from_container(call, container, &earlier, err));
    if (!earlier.count)
        return 0;
    json_auto_t *sources = NULL;
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__volumes_resolve(call, &sources, err));
    HUTCH_TRY(hutch__review_from_spec(call, call->spec, container->name, sources, &review, err));
    if (can_take_up(&review, &earlier) &&
        count_mount_points(&review) == count_mount_points(&earlier))
        return 0;
    return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                       "its copy of the project cannot be kept if a review volume, or a mount "
                       "inside one, is added, moved or removed; keep those options as they were, "
                       "or first apply its changes and run `hutch destroy %s`",
                       container->name);
}

static int prepare_creation(const struct hutch__call *call, const char *id,
                            const struct hutch__create_request *request, hutch_error **warning,
                            bool *has_made_clones, hutch_error **err)
{
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_spec(call, call->spec, request->name,
                                      json_object_get(request->manifest, "sources"), &review, err));
    review.warning = warning;
    bool is_taken_up = false;
    HUTCH_TRY(check_volumes(call, request->manifest, &review, err));
    HUTCH_TRY(take_up_or_delete(call, request, &review, &is_taken_up, err));
    if (is_taken_up) {
        HUTCH_TRY(refresh_clones(call, &review, err));
        return hutch__stored_review_save(&review, id, request->manifest, err);
    }
    if (!review.count)
        return 0;
    *has_made_clones = true;
    return make_clones(call, id, request->manifest, &review, true, err);
}

int hutch__reviews_prepare_creation(const struct hutch__call *call, const char *id,
                                    const struct hutch__create_request *request,
                                    bool *has_made_clones, hutch_error **err)
{
    if (!call->engine->review)
        return 0;
    HUTCH_AUTO(hutch_error) warning = NULL;
    HUTCH_TRY(prepare_creation(call, id, request, &warning, has_made_clones, err));
    warn(call, warning);
    return 0;
}

static int prepare_restart(const struct hutch__call *call, const struct hutch__container *container,
                           hutch_error **warning, hutch_error **err)
{
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    review.warning = warning;
    if (hutch__review_has_overlays(&review))
        return hutch__conversion_run(call, container, &review, err);
    if (hutch__review_has_clones(&review)) {
        HUTCH_TRY(hutch__conversion_finish(call, &review, err));
        return refresh_clones(call, &review, err);
    }
    HUTCH_TRY(hutch__stored_review_check_absent(container, &review, err));
    HUTCH_TRY(check_volumes(call, container->manifest, &review, err));
    return make_clones(call, hutch__container_sandbox_id(container), container->manifest, &review,
                       false, err);
}

int hutch__reviews_prepare_restart(const struct hutch__call *call,
                                   const struct hutch__container *container, hutch_error **err)
{
    if (!hutch__spec_count_mounts(call->spec, HUTCH_MOUNT_REVIEW))
        return 0;
    HUTCH_AUTO(hutch_error) warning = NULL;
    HUTCH_TRY(prepare_restart(call, container, &warning, err));
    warn(call, warning);
    return 0;
}

static int refresh_running(const struct hutch__call *call, const struct hutch__container *container,
                           hutch_error **warning, hutch_error **err)
{
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    /* The overlays of hutch 0.1.0 cannot be written while they are in use. */
    if (!hutch__review_has_clones(&review))
        return 0;
    HUTCH_TRY(hutch__volumes_recheck(container->manifest, call->home.text, err));
    review.warning = warning;
    review.lock_deadline_ms = hutch__now_ms() + STEP_LOCK_WAIT_MS;
    int r = refresh_clones(call, &review, err);
    hutch__review_end(&review, true);
    return r;
}

int hutch__reviews_refresh_running(const struct hutch__call *call,
                                   const struct hutch__container *container, hutch_error **err)
{
    if (!hutch__spec_count_mounts(call->spec, HUTCH_MOUNT_REVIEW))
        return 0;
    HUTCH_AUTO(hutch_error) problem = NULL;
    HUTCH_AUTO(hutch_error) warning = NULL;
    int r = refresh_running(call, container, &warning, &problem);
    if (r == HUTCH_ECANCELLED)
        return hutch__error_copy(err, problem);
    warn(call, warning);
    if (r < 0) {
        hutch__error_wrap(&problem, r, HUTCH_PHRASE_STALE "latest edits");
        warn(call, problem);
    }
    return 0;
}

int hutch__reviews_check_reset(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err)
{
    HUTCH_AUTO_REVIEW(review);
    if (call->engine->review)
        HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    if (!review.count)
        return 0;
    HUTCH_TRY(hutch__stored_review_check_home(call, container, err));
    for (size_t i = 0; i < review.count; i++)
        HUTCH_TRY(hutch__volume_open_project(&review.volumes[i], err));
    return check_volumes(call, container->manifest, &review, err);
}

/* A command that the reset has killed may be recording its step. It must not write that among the
 * new files, so the old ones are replaced under their lock. */
static int prepare_to_drop(const struct hutch__call *call, struct hutch__review *review,
                           hutch_error **err)
{
    if (hutch__review_has_clones(review))
        HUTCH_TRY(hutch__review_lock(review, err));
    /* This deletes any overlays of an earlier hutch, as a conversion does in the end. */
    return hutch__conversion_finish(call, review, err);
}

static int drop_clones(const struct hutch__call *call, const struct hutch__container *container,
                       hutch_error **err)
{
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    HUTCH_TRY(prepare_to_drop(call, &review, err));
    return hutch__clones_delete(call, container->name, err);
}

static int make_draft(const struct hutch__call *call, const struct hutch__container *container,
                      hutch_error **err)
{
    HUTCH_AUTO(hutch_error) warning = NULL;
    HUTCH_AUTO_REVIEW(draft);
    HUTCH_TRY(hutch__draft_describe(call, container, &draft, err));
    draft.warning = &warning;
    HUTCH_TRY(make_clones(call, hutch__container_sandbox_id(container), container->manifest, &draft,
                          false, err));
    warn(call, warning);
    return 0;
}

/* An engine may make a new container, whose mounts must exist. A reset that was killed may have
 * deleted them. */
static int make_mount_sources(const struct hutch__review *review, hutch_error **err)
{
    for (size_t i = 0; i < review->count; i++) {
        struct hutch__path clone = hutch__volume_state_file(&review->volumes[i], HUTCH_CLONE_NAME);
        if (access(clone.text, F_OK) < 0)
            HUTCH_TRY(hutch__directory_make_all(clone.text, err));
    }
    return 0;
}

static int reset_to_draft(const struct hutch__call *call, const struct hutch__container *container,
                          struct hutch__review *review, hutch_error **err)
{
    HUTCH_TRY(make_mount_sources(review, err));
    /* The clones come last, so that they keep their changes if the engine fails. The container may
     * then have another id, but the same name and manifest. */
    HUTCH_TRY(call->engine->reset(call, container, err));
    HUTCH_TRY(prepare_to_drop(call, review, err));
    return hutch__draft_put_in_place(call, container->name, err);
}

int hutch__reviews_reset_container(const struct hutch__call *call,
                                   const struct hutch__container *container, bool is_forced,
                                   hutch_error **err)
{
    HUTCH_AUTO_REVIEW(review);
    if (call->engine->review)
        HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    if (!review.count)
        return call->engine->reset(call, container, err);
    int r = make_draft(call, container, err);
    /* The old clones may be what has filled the disk. Any system call can fail for that reason. */
    if (is_forced && (r == HUTCH_ENO_SPACE || r == HUTCH_ESYSTEM)) {
        hutch__error_clear(err);
        HUTCH_TRY(drop_clones(call, container, err));
        r = make_draft(call, container, err);
    }
    if (r == HUTCH_ENO_SPACE && !is_forced)
        return hutch__wrap(err, r, "only --force deletes the old copy of the project first");
    HUTCH_TRY(r);
    r = reset_to_draft(call, container, &review, err);
    hutch__review_clear(&review);
    hutch__draft_delete(call, container->name);
    return r;
}

static bool has_directory(const struct hutch__call *call, const char *container_name)
{
    return call->engine->review &&
           access(hutch__review_directory(call, container_name).text, F_OK) == 0;
}

void hutch__reviews_remove(const struct hutch__call *call, const char *container_name)
{
    HUTCH_AUTO(hutch_error) problem = NULL;
    if (has_directory(call, container_name))
        hutch__clones_delete(call, container_name, &problem);
    if (call->engine->review)
        hutch__draft_delete(call, container_name);
    hutch__review_changes_leave_all(call, container_name);
    if (!problem)
        return;
    hutch__error_wrap(&problem, hutch_error_code(problem),
                      "a part of the sandbox's copy of the project is left for `hutch prune`");
    warn(call, problem);
}

uint64_t hutch__reviews_measure(const struct hutch__call *call, const char *container_name)
{
    if (!has_directory(call, container_name))
        return 0;
    return call->engine->review->measure_tree(call,
                                              hutch__review_directory(call, container_name).text);
}

static int record_step(const struct hutch__call *call, const char *container_name,
                       const char *command, hutch_error **warning, hutch_error **err)
{
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_spec(call, call->spec, container_name, NULL, &review, err));
    if (!hutch__review_has_clones(&review))
        return 0;
    review.lock_deadline_ms = hutch__now_ms() + STEP_LOCK_WAIT_MS;
    int r = hutch__review_open(&review, err);
    if (r == 0)
        r = hutch__record_step(&review, HUTCH_STEP_COMMAND, command, NULL, err);
    review.warning = warning;
    hutch__review_end(&review, false);
    return r;
}

void hutch__sandbox_record_step(hutch_sandbox *sandbox, const char *command)
{
    if (!hutch__spec_count_mounts(sandbox->spec, HUTCH_MOUNT_REVIEW))
        return;
    struct hutch__call call;
    if (hutch__sandbox_call(sandbox, NULL, &call, NULL) < 0)
        return;
    HUTCH_AUTO(hutch_error) problem = NULL;
    HUTCH_AUTO(hutch_error) warning = NULL;
    int r = record_step(&call, sandbox->container_name, command, &warning, &problem);
    warn(&call, warning);
    /* The sandbox may have been destroyed or reset meanwhile. */
    if (r == 0 || hutch_error_reason(problem) == HUTCH_REASON_NO_SUCH_SANDBOX ||
        !has_directory(&call, sandbox->container_name))
        return;
    hutch__error_wrap(&problem, r, "this step is not in the history");
    warn(&call, problem);
}
