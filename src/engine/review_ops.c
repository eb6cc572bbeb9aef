#include "engine/review_ops.h"

#include <string.h>
#include <sys/file.h>

#include "base/text.h"

struct hutch__path hutch__review_directory(const struct hutch__call *call,
                                           const char *container_name)
{
    return hutch__path("%s/reviews/%s/%s", call->home.text, call->engine->name, container_name);
}

struct hutch__path hutch__review_clone_path(const struct hutch__call *call,
                                            const char *container_name, const char *target)
{
    return hutch__path("%s/%s/" HUTCH_CLONE_NAME,
                       hutch__review_directory(call, container_name).text,
                       hutch__volume_key(target).text);
}

static int take_over(const void *context, const struct hutch__volume *volume, hutch_error **err)
{
    const struct hutch__call *call = context;
    return call->engine->review->take_over(call, volume, err);
}

static int list_mount_points(const struct hutch__spec *spec, struct hutch__volume *volume,
                             hutch_error **err)
{
    volume->mount_points = calloc(spec->mounts.count, sizeof(*volume->mount_points));
    if (!volume->mount_points)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (!mount->target || !hutch__path_within(mount->target, volume->target) ||
            strcmp(mount->target, volume->target) == 0)
            continue;
        struct hutch__mount_point *point = &volume->mount_points[volume->mount_point_count];
        point->path = strdup(mount->target + strlen(volume->target) + 1);
        if (!point->path)
            return hutch__fail_memory(err);
        volume->mount_point_count++;
        struct stat status;
        point->is_file =
            mount->source && stat(mount->source, &status) == 0 && !S_ISDIR(status.st_mode);
    }
    return 0;
}

static int describe_volume(struct hutch__review *review, const struct hutch__mount *mount,
                           const json_t *sources, struct hutch__volume *volume, hutch_error **err)
{
    *volume = (struct hutch__volume){
        .review = review, .key = hutch__volume_key(mount->target), .project = -1, .clone = -1
    };
    if (!sources)
        volume->project_path = realpath(mount->source, NULL);
    if (!volume->project_path)
        volume->project_path = strdup(hutch__json_string_or(sources, mount->source, mount->source));
    volume->target = strdup(mount->target);
    volume->state_directory = hutch__text_format("%s/%s", review->directory, volume->key.text);
    if (!volume->project_path || !volume->target || !volume->state_directory)
        return hutch__fail_memory(err);
    return 0;
}

int hutch__review_from_spec(const struct hutch__call *call, const struct hutch__spec *spec,
                            const char *container_name, const json_t *sources,
                            struct hutch__review *out, hutch_error **err)
{
    static const hutch_review_options no_options = HUTCH_REVIEW_OPTIONS_INIT;
    *out = HUTCH_NO_REVIEW;
    out->options = &no_options;
    out->cancel = call->cancel;
    out->lock_wait = hutch__call_lock_wait(call);
    out->take_over = take_over;
    out->context = call;
    size_t count = hutch__spec_count_mounts(spec, HUTCH_MOUNT_REVIEW);
    if (!count)
        return 0;
    out->directory = strdup(hutch__review_directory(call, container_name).text);
    out->git = hutch__git_new(call->home.text, call->timeout_ms, call->cancel);
    out->volumes = calloc(count, sizeof(*out->volumes));
    if (!out->directory || !out->git || !out->volumes)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (mount->kind != HUTCH_MOUNT_REVIEW)
            continue;
        struct hutch__volume *volume = &out->volumes[out->count++];
        HUTCH_TRY(describe_volume(out, mount, sources, volume, err));
        /* With several volumes, a path in a diff is relative to the sandbox's root. */
        volume->diff_prefix = count > 1 ? volume->target + 1 : "";
        HUTCH_TRY(list_mount_points(spec, volume, err));
    }
    return 0;
}

int hutch__review_from_container(const struct hutch__call *call,
                                 const struct hutch__container *container,
                                 struct hutch__review *out, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_TRY(hutch__container_spec(container, &spec, err));
    return hutch__review_from_spec(call, spec, container->name,
                                   json_object_get(container->manifest, "sources"), out, err);
}

const char *hutch__review_container_name(const struct hutch__review *review)
{
    return strrchr(review->directory, '/') + 1;
}

/* A conversion is complete as soon as it has deleted the first overlay. */
bool hutch__review_has_overlays(const struct hutch__review *review)
{
    const struct hutch__call *call = review->context;
    if (!review->count || !call->engine->review->has_overlay)
        return false;
    for (size_t i = 0; i < review->count; i++)
        if (!call->engine->review->has_overlay(call, &review->volumes[i]))
            return false;
    return true;
}

bool hutch__review_has_clones(const struct hutch__review *review)
{
    if (!review->count || hutch__review_has_overlays(review) ||
        access(hutch__path("%s/" HUTCH_REVIEW_SANDBOX_FILE, review->directory).text, F_OK) < 0)
        return false;
    for (size_t i = 0; i < review->count; i++) {
        const struct hutch__volume *volume = &review->volumes[i];
        struct hutch__path project = { "" };
        if (!hutch__volume_has_clone(volume) ||
            readlink(hutch__volume_state_file(volume, HUTCH_PROJECT_LINK_NAME).text, project.text,
                     sizeof(project.text) - 1) < 0 ||
            strcmp(project.text, volume->project_path) != 0)
            return false;
    }
    return true;
}

bool hutch__review_take_over_after(const struct hutch__review *review, int code, hutch_error **err)
{
    if (code != HUTCH_ESYSTEM || geteuid() == 0)
        return false;
    for (size_t i = 0; i < review->count; i++)
        if (take_over(review->context, &review->volumes[i], NULL) < 0)
            return false;
    hutch__error_clear(err);
    return true;
}

void hutch__review_end(struct hutch__review *review, bool has_written)
{
    const struct hutch__call *call = review->context;
    /* The lock may have been released for the caller's callbacks. If another call has it now, that
     * one may be writing to the clones, and gives them back when it ends. */
    bool gives_back = review->objects >= 0 && call->engine->review->give_back &&
                      flock(review->lock, LOCK_EX | LOCK_NB) == 0;
    for (size_t i = 0; gives_back && i < review->count; i++) {
        HUTCH_AUTO(hutch_error) problem = NULL;
        if (call->engine->review->give_back(call, &review->volumes[i], has_written, &problem) < 0)
            hutch__error_set(review->warning, hutch_error_code(problem), 0,
                             "%s; commands may be unable to write to '%s' until the sandbox is "
                             "restarted",
                             hutch_error_message(problem), review->volumes[i].target);
    }
    hutch__review_clear(review);
}
