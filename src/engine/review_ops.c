#include "engine/review_ops.h"

static int delete_tree(const void *context, const char *path, hutch_error **err)
{
    const struct hutch__call *call = context;
    return call->engine->review->delete_tree(call, path, err);
}

static int delete_tree_later(const void *context, const char *path, hutch_error **err)
{
    const struct hutch__call *call = context;
    return call->engine->review->delete_tree_later(call, path, err);
}

static int take_over(const void *context, const struct hutch__volume *volume, hutch_error **err)
{
    const struct hutch__call *call = context;
    return call->engine->review->take_over(call, volume, err);
}

int hutch__review_from_container(const struct hutch__call *call,
                                 const struct hutch__container *container,
                                 struct hutch__review *out, hutch_error **err)
{
    *out = (struct hutch__review){ .diff_timeout_ms = call->timeout_ms,
                                   .lock_wait = hutch__call_lock_wait(call),
                                   .delete_tree = delete_tree,
                                   .delete_tree_later = delete_tree_later,
                                   .take_over = take_over,
                                   .context = call };
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_TRY(hutch__container_spec(container, &spec, err));
    size_t count = hutch__spec_count_mounts(spec, HUTCH_MOUNT_REVIEW);
    if (!count)
        return 0;
    out->volumes = calloc(count, sizeof(*out->volumes));
    if (!out->volumes)
        return hutch__fail_memory(err);

    const json_t *real_paths = json_object_get(container->manifest, "sources");
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (mount->kind != HUTCH_MOUNT_REVIEW)
            continue;
        struct hutch__volume *volume = &out->volumes[out->count++];
        volume->project_path = hutch__json_string_or(real_paths, mount->source, "");
        volume->project = -1;
        volume->target = hutch__path("%s", mount->target);
        /* With several volumes, a path in a diff is relative to the sandbox's root. */
        volume->diff_prefix = count > 1 ? volume->target.text + 1 : "";
        volume->cancel = call->cancel;
        HUTCH_TRY(call->engine->review->locate(call, container, volume, err));
    }
    return 0;
}
