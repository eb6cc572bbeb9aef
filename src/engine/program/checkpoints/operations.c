#include "engine/program/checkpoints/operations.h"

#include "engine/program/checkpoints/draft.h"
#include "engine/program/checkpoints/unused.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/images.h"

/* ---- Containers ---- */

int hutch__program_find(const struct hutch__call *call, const char *name,
                        struct hutch__container *out, hutch_error **err)
{
    bool was_resetting;
    HUTCH_TRY(hutch__reset_settle(call, name, &was_resetting, err));
    HUTCH_TRY(hutch__driver_find(call, name, out, err));
    if (hutch__container_exists(out) || was_resetting)
        return 0;
    /* A caller without the container's lock may have met a reset that began just now. */
    HUTCH_TRY(hutch__reset_settle(call, name, &was_resetting, err));
    return was_resetting ? hutch__driver_find(call, name, out, err) : 0;
}

struct container_visitor {
    hutch__container_fn visit;
    void *context;
};

static int visit_unless_spare(void *context, const struct hutch__container *container,
                              hutch_error **err)
{
    const struct container_visitor *visitor = context;
    if (hutch__is_spare_name(NULL, container->name))
        return 0;
    return visitor->visit(visitor->context, container, err);
}

int hutch__program_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                        hutch_error **err)
{
    HUTCH_TRY(hutch__reset_settle_all(call, err));
    struct container_visitor visitor = { .visit = visit, .context = context };
    return hutch__driver_list(call, visit_unless_spare, &visitor, err);
}

/* The manifest keeps the name of the checkpoint's image, and only `run` is given the snapshot. */
int hutch__program_create(const struct hutch__call *call,
                          const struct hutch__create_request *request, struct hutch__container *out,
                          hutch_error **err)
{
    if (!request->checkpoint)
        return hutch__driver_create(call, request, out, err);
    struct hutch__spec spec = *call->spec;
    spec.image.reference = hutch__checkpoint_snapshot(request->checkpoint);
    json_auto_t *image = NULL;
    HUTCH_TRY(hutch__driver_find_image(call, spec.image.reference, &image, err));
    if (!image)
        return hutch__fail_missing_snapshot(call, request->checkpoint, err);
    struct hutch__call fork_call = *call;
    fork_call.spec = &spec;
    return hutch__driver_create(&fork_call, request, out, err);
}

static bool has_drafts(const struct hutch__call *call)
{
    HUTCH_AUTO_LISTING struct hutch__listing ids = { 0 };
    return hutch__draft_ids(call, &ids, NULL) == 0 && ids.count > 0;
}

/* The container may have been the last fork of a removed checkpoint, and a killed save may have
 * left a draft with its variables. A failure to delete those is left to `prune`. */
int hutch__program_remove(const struct hutch__call *call, const struct hutch__container *container,
                          hutch_error **err)
{
    HUTCH_TRY(hutch__driver_remove(call, container, err));
    bool may_free_snapshot = hutch__is_snapshot_name(container->image) &&
                             !hutch__snapshot_has_checkpoint(call, container->image);
    if (may_free_snapshot || has_drafts(call))
        hutch__prune_snapshots(call, NULL, NULL);
    return 0;
}

int hutch__program_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_TRY(hutch__reset_prune(call, visit, err));
    return hutch__prune_snapshots(call, visit, err);
}

/* ---- Images ---- */

struct image_visitor {
    hutch_image_fn visit;
    void *user_data;
};

static void visit_unless_snapshot(void *context, const hutch_image *image)
{
    const struct image_visitor *visitor = context;
    if (!hutch__is_snapshot_name(image->reference))
        visitor->visit(visitor->user_data, image);
}

int hutch__program_list_images(const struct hutch__call *call, hutch_image_fn visit,
                               hutch_error **err)
{
    struct image_visitor visitor = { .visit = visit, .user_data = call->user_data };
    struct hutch__call filtered = *call;
    filtered.user_data = &visitor;
    filtered.on_progress = NULL;
    return hutch__driver_list_images(&filtered, visit_unless_snapshot, err);
}

int hutch__program_remove_image(const struct hutch__call *call, const char *reference,
                                hutch_error **err)
{
    HUTCH_TRY(hutch__refuse_image_of_checkpoint(call, reference, err));
    return hutch__driver_remove_image(call, reference, err);
}
