#include "checkpoint/checkpoint.h"

#include <string.h>

#include "base/clock.h"
#include "checkpoint/capture.h"
#include "checkpoint/review_changes.h"
#include "config/restrictions.h"
#include "config/stored.h"
#include "engine/checkpoint_store.h"

int hutch__checkpoint_require_support(const struct hutch__engine *engine, hutch_error **err)
{
    if (engine->checkpoints)
        return 0;
    return hutch__fail(
        err, HUTCH_EUNSUPPORTED,
        "the %s engine has no checkpoints; use the embedded engine, Docker, Podman or Apple",
        engine->name);
}

static int fail_missing(const char *name, hutch_error **err)
{
    return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_CHECKPOINT,
                               "there is no checkpoint '%.200s'; `hutch checkpoints` lists them",
                               name);
}

static void report(const struct hutch__call *call, const struct hutch__checkpoint *checkpoint,
                   hutch_checkpoint_fn visit, void *user_data)
{
    const struct hutch__checkpoint_store *store = call->engine->checkpoints;
    hutch_checkpoint description = {
        .name = checkpoint->name,
        .image = checkpoint->image,
        .created_at = checkpoint->created_at,
        .size_bytes = checkpoint->size_bytes,
        .error = checkpoint->error,
        .has_review_changes = checkpoint->review_changes != NULL,
    };
    if (store->measure && !checkpoint->error)
        description.size_bytes = store->measure(call, checkpoint);
    description.size_bytes += checkpoint->review_size_bytes;
    visit(user_data, &description);
}

/* The caller holds HUTCH_CHECKPOINTS_LOCK. A failure is ignored, because it only costs disk space,
 * and `prune` reports it. */
static void release_unused_snapshots(const struct hutch__call *call)
{
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CHECKPOINT_LIST(checkpoints);
    if (hutch__checkpoint_files_read(&files, &checkpoints, NULL) < 0 || checkpoints.any_damaged)
        return;
    call->engine->checkpoints->release_unused(call, &checkpoints, NULL);
    hutch__review_changes_release(call, &checkpoints, NULL, NULL);
}

/* `spec` is that of the sandbox which was captured. */
static int make_checkpoint(const char *name, const struct hutch__spec *spec,
                           const struct hutch__capture *capture, struct hutch__checkpoint *out,
                           hutch_error **err)
{
    json_auto_t *restrictions = hutch__spec_restrictions(spec);
    if (!restrictions)
        return hutch__fail_memory(err);
    struct hutch__timestamp now = hutch__timestamp_now();
    struct hutch__checkpoint values = { .name = name,
                                        .image = spec->image.reference,
                                        .created_at = now.text,
                                        .restrictions = restrictions,
                                        .size_bytes = capture->snapshot.size_bytes,
                                        .review_size_bytes = capture->review_size_bytes };
    if (*capture->review_changes.text)
        values.review_changes = capture->review_changes.text;
    return hutch__checkpoint_init(out, &values, capture->snapshot.reference, err);
}

/* Three steps reach the disk in order: the new snapshot is committed, the checkpoint's file is
 * written, and the snapshot of any checkpoint that it replaces is released. So a power cut leaves
 * either the old checkpoint or the new one. */
static int publish(const struct hutch__call *call, const struct hutch__checkpoint *checkpoint,
                   struct hutch__snapshot *snapshot, hutch_error **err)
{
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, HUTCH_CHECKPOINTS_LOCK, err));
    HUTCH_TRY(call->engine->checkpoints->commit(call, snapshot, err));
    HUTCH_TRY(hutch__checkpoint_file_write(&files, checkpoint, snapshot->directory, err));
    release_unused_snapshots(call);
    return 0;
}

int hutch__checkpoint_save(const struct hutch__call *call, struct hutch__container *container,
                           const char *name, const hutch_checkpoint_options *options,
                           hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_TRY(hutch__container_spec(container, &spec, err));
    bool has_review = options->flags & HUTCH_CHECKPOINT_REVIEW;
    struct hutch__capture capture = { 0 };
    if (has_review)
        HUTCH_TRY(hutch__capture_with_review(call, container, &capture, err));
    else
        HUTCH_TRY(hutch__capture_files(call, container, &capture, err));

    HUTCH_AUTO_CHECKPOINT(checkpoint);
    int r = make_checkpoint(name, spec, &capture, &checkpoint, err);
    if (r == 0)
        r = publish(call, &checkpoint, &capture.snapshot, err);
    if (r == 0 && options->on_checkpoint)
        report(call, &checkpoint, options->on_checkpoint, options->user_data);
    hutch__capture_end(call, container, &capture);
    if (r == 0 && !has_review && hutch__spec_count_mounts(spec, HUTCH_MOUNT_REVIEW))
        hutch__capture_warn_of_review(call, container);
    return r;
}

int hutch__checkpoint_list(const struct hutch__call *call, hutch_checkpoint_fn visit,
                           void *user_data, hutch_error **err)
{
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CHECKPOINT_LIST(checkpoints);
    HUTCH_TRY(hutch__checkpoint_files_read(&files, &checkpoints, err));
    if (call->engine->checkpoints->find_missing)
        HUTCH_TRY(call->engine->checkpoints->find_missing(call, &checkpoints, err));
    for (size_t i = 0; i < checkpoints.count; i++)
        report(call, &checkpoints.items[i], visit, user_data);
    return 0;
}

int hutch__checkpoint_remove(const struct hutch__call *call, const char *name, hutch_error **err)
{
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, HUTCH_CHECKPOINTS_LOCK, err));
    int r = hutch__checkpoint_file_remove(&files, name, err);
    if (r == HUTCH_ENOT_FOUND)
        return fail_missing(name, err);
    if (r == 0)
        release_unused_snapshots(call);
    return r;
}

/* Leaves out->document NULL if the spec names no checkpoint that exists. */
static int read_named_checkpoint(const struct hutch__call *call, struct hutch__checkpoint *out,
                                 hutch_error **err)
{
    const struct hutch__spec *spec = call->spec;
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    if (spec->checkpoint_name)
        HUTCH_TRY(hutch__checkpoint_file_read(&files, spec->checkpoint_name, out, err));
    if (!out->document && spec->seed_checkpoint_name)
        HUTCH_TRY(hutch__checkpoint_file_read(&files, spec->seed_checkpoint_name, out, err));
    return 0;
}

int hutch__checkpoint_inheritance(const struct hutch__call *call, json_t **restrictions,
                                  char **image, hutch_error **err)
{
    HUTCH_AUTO_CHECKPOINT(checkpoint);
    /* This takes no lock, so a save may have just replaced the checkpoint's file and released the
     * snapshot that the old file named. That makes the first read fail, and the second one then
     * finds the new file. */
    if (read_named_checkpoint(call, &checkpoint, NULL) < 0)
        HUTCH_TRY(read_named_checkpoint(call, &checkpoint, err));
    if (!checkpoint.document)
        return 0;
    *image = strdup(checkpoint.image);
    if (!*image)
        return hutch__fail_memory(err);
    *restrictions = json_incref(checkpoint.restrictions);
    return 0;
}

int hutch__checkpoint_use_review_changes(const struct hutch__call *call, const char *container_name,
                                         json_t **manifest, hutch_error **err)
{
    if (!call->engine->checkpoints || !hutch__spec_names_checkpoint(call->spec))
        return 0;
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CHECKPOINT(checkpoint);
    HUTCH_TRY(hutch__call_lock(call, &lock, HUTCH_CHECKPOINTS_LOCK, err));
    HUTCH_TRY(read_named_checkpoint(call, &checkpoint, err));
    if (!checkpoint.review_changes)
        return 0;
    hutch__json_set_text(manifest, HUTCH_REVIEW_CHANGES_MEMBER, checkpoint.review_changes);
    if (!*manifest)
        return hutch__fail_memory(err);
    return hutch__review_changes_use(call, container_name, checkpoint.review_changes, err);
}

/* A caller who left `image` at its default has not chosen one, so any checkpoint's image is
 * accepted. */
static int check_image(const struct hutch__image_spec *image,
                       const struct hutch__checkpoint *checkpoint, hutch_error **err)
{
    if (image->is_default || strcmp(image->reference, checkpoint->image) == 0)
        return 0;
    return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                       "the checkpoint '%.200s' has the image '%s'; give that `image` or none, or "
                       "remove the checkpoint",
                       checkpoint->name, checkpoint->image);
}

/* Finds the checkpoint that a new container starts from, and leaves out->document NULL if there is
 * none. If there is one, it returns with `lock` held, which keeps the snapshot from being
 * released. */
static int choose_checkpoint(const struct hutch__call *call, struct hutch__lock *lock,
                             struct hutch__checkpoint *out, hutch_error **err)
{
    const struct hutch__spec *spec = call->spec;
    if (!call->engine->checkpoints || !hutch__spec_names_checkpoint(spec))
        return 0;
    HUTCH_TRY(hutch__call_lock(call, lock, HUTCH_CHECKPOINTS_LOCK, err));
    HUTCH_TRY(read_named_checkpoint(call, out, err));
    if (out->document)
        return check_image(&spec->image, out, err);
    hutch__lock_release(lock);
    return spec->seed_checkpoint_name ? fail_missing(spec->seed_checkpoint_name, err) : 0;
}

static bool have_same_member(const json_t *one, const json_t *other, const char *key)
{
    const json_t *in_one = json_object_get(one, key);
    const json_t *in_other = json_object_get(other, key);
    return in_one == in_other || json_equal(in_one, in_other);
}

/* The manifest has the restrictions and the review changes that the sandbox got from its
 * checkpoint. They were read before HUTCH_CHECKPOINTS_LOCK was taken, so this fails if the
 * checkpoint has other ones now. */
static int check_not_replaced(const struct hutch__create_request *request,
                              const struct hutch__checkpoint *checkpoint, hutch_error **err)
{
    if (have_same_member(request->manifest, checkpoint->document, "restrictions") &&
        have_same_member(request->manifest, checkpoint->document, HUTCH_REVIEW_CHANGES_MEMBER))
        return 0;
    return hutch__fail(err, HUTCH_ECONFLICT,
                       "its checkpoint was replaced or removed just now; try again");
}

static void warn_of_unknown_restrictions(const struct hutch__call *call,
                                         const struct hutch__checkpoint *checkpoint)
{
    if (checkpoint->restrictions || call->spec->network.name || !call->on_warning)
        return;
    call->on_warning(call->warning_data,
                     "an earlier hutch saved this checkpoint without its sandbox's restrictions, "
                     "so the new sandbox has the default network; set `network` or `allowHosts` to "
                     "choose");
}

/* The engine is given a spec and a manifest that name the checkpoint's image. */
static int create_fork(const struct hutch__call *call, const struct hutch__create_request *request,
                       const struct hutch__checkpoint *checkpoint, struct hutch__container *out,
                       hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_TRY(hutch__spec_with_text(call->spec, &call->spec->image.reference, checkpoint->image,
                                    &spec, err));
    /* The placeholders of secrets are in no option, so the copy lacks them. */
    spec->env = call->spec->env;
    json_auto_t *manifest = hutch__json_copy(request->manifest);
    if (json_object_set_new(manifest, "config", hutch__spec_manifest_options(spec)) < 0)
        return hutch__fail_memory(err);

    struct hutch__call fork_call = *call;
    fork_call.spec = spec;
    struct hutch__create_request fork_request = *request;
    fork_request.manifest = manifest;
    fork_request.checkpoint = checkpoint;
    return call->engine->create(&fork_call, &fork_request, out, err);
}

int hutch__checkpoint_create_container(const struct hutch__call *call,
                                       const struct hutch__create_request *request,
                                       struct hutch__container *out, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CHECKPOINT(checkpoint);
    HUTCH_TRY(choose_checkpoint(call, &lock, &checkpoint, err));
    HUTCH_TRY(check_not_replaced(request, &checkpoint, err));
    if (!checkpoint.document)
        return call->engine->create(call, request, out, err);
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CLOSE int fork_lock = -1;
    HUTCH_TRY(hutch__checkpoint_files_begin_fork(&files, &fork_lock, err));
    hutch__lock_release(&lock);
    warn_of_unknown_restrictions(call, &checkpoint);
    return create_fork(call, request, &checkpoint, out, err);
}

int hutch__checkpoint_prefetch_image(const struct hutch__call *call, hutch_error **err)
{
    if (!call->engine->prefetch)
        return 0;
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CHECKPOINT(checkpoint);
    HUTCH_TRY(choose_checkpoint(call, &lock, &checkpoint, err));
    return checkpoint.document ? 0 : call->engine->prefetch(call, err);
}
