#include "engine/embedded/store/reviews.h"

#include <string.h>

#include "archive/tree.h"
#include "base/digest.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/reserve.h"
#include "engine/embedded/store/scratch.h"
#include "overlay/format.h"
#include "review/baseline.h"
#include "review/layer.h"
#include "review/review.h"

struct hutch__path hutch__reviews_directory(const char *target)
{
    return hutch__path("review-%.16s", hutch__sha256(target, strlen(target)).text);
}

static void review_clear(struct hutch__review *review)
{
    while (review->count)
        hutch__volume_clear(&review->volumes[--review->count]);
    free(review->volumes);
}

#define AUTO_REVIEW(name) HUTCH_CLEANUP(review_clear) struct hutch__review name = { 0 }

static int delete_tree(const void *call, const char *path, bool is_large, hutch_error **err)
{
    return is_large ? hutch__scratch_delete_later(call, path, err)
                    : hutch__scratch_delete(call, path, err);
}

static int review_open(const struct hutch__call *call, const struct hutch__container *container,
                       const char *directory, struct hutch__review *out, hutch_error **err)
{
    json_t *volumes =
        json_object_get(json_object_get(container->manifest, "config"), "reviewVolumes");
    out->timeout_ms = call->timeout_ms;
    out->delete_tree = delete_tree;
    out->context = call;
    out->wait = hutch__call_lock_wait(call);
    if (!(out->volumes = calloc(json_object_size(volumes) + 1, sizeof(*out->volumes))))
        return hutch__fail_memory(err);
    const char *source;
    json_t *value;
    json_object_foreach(volumes, source, value) {
        struct hutch__volume *volume = &out->volumes[out->count++];
        *volume = (struct hutch__volume){
            hutch__json_string_or(json_object_get(container->manifest, "sources"), source, ""),
            hutch__volume_target(json_string_value(value)).path, .cancel = call->cancel, .host = -1,
            .upper = -1
        };
        volume->shown_as = json_object_size(volumes) > 1 ? volume->target.text + 1 : "";
        volume->directory =
            hutch__path("%s/%s", directory, hutch__reviews_directory(volume->target.text).text);
        HUTCH_TRY(hutch__volume_open(volume, err));
    }
    return 0;
}

/* `source` is empty for a tmpfs. One that cannot be made is the runtime's to explain. */
static void add_mount_point(const struct hutch__volume *volume, const char *source,
                            const char *target)
{
    if (!hutch__path_within(target, volume->target.text))
        return;
    struct hutch__path point =
        hutch__path("%s/points%s", volume->directory.text, target + strlen(volume->target.text));
    struct stat status;
    if (stat(source, &status) < 0 || S_ISDIR(status.st_mode))
        hutch__tree_make_directories(point.text);
    else if (hutch__tree_make_directories(
                 hutch__path("%.*s", (int)(strrchr(point.text, '/') - point.text), point.text)
                     .text))
        hutch__file_write(point.text, "", 0, 0644, NULL);
}

/* In a layer below the project, since those that a runtime made would count as changes. */
static void add_mount_points(const struct hutch__volume *volume,
                             const struct hutch__mount_list *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        const struct hutch__mount *mount = &mounts->items[i];
        add_mount_point(volume, mount->source ? mount->source : "", mount->target);
    }
}

int hutch__reviews_begin(const struct hutch__call *call, const struct hutch__container *container,
                         const char *directory, hutch_error **err)
{
    AUTO_REVIEW(review);
    HUTCH_TRY(review_open(call, container, directory, &review, err));
    for (size_t i = 0; i < review.count; i++) {
        struct hutch__volume *volume = &review.volumes[i];
        HUTCH_TRY(
            hutch__directory_make_all(hutch__path("%s/work", volume->directory.text).text, err));
        HUTCH_TRY(
            hutch__directory_make_all(hutch__path("%s/merged", volume->directory.text).text, err));
        add_mount_points(volume, &call->spec->mounts);
        /* A link keeps the path, with any commas and colons in it, out of the mount's options. */
        if (symlink(volume->source, hutch__path("%s/lower", volume->directory.text).text) < 0)
            return hutch__fail_errno(err, "cannot make a link in '%s'", volume->directory.text);
    }
    return 0;
}

/* The top of an overlay has the mode and owner of its upper directory. */
static int mirror_top(const struct hutch__volume *volume, hutch_error **err)
{
    struct hutch__path upper = hutch__path("%s/upper", volume->directory.text);
    struct stat top;
    HUTCH_TRY(hutch__directory_make(upper.text, 0700, err));
    if (fstat(volume->host, &top) < 0 || chmod(upper.text, (top.st_mode & 07777) | 0700) < 0 ||
        (geteuid() == 0 && chown(upper.text, top.st_uid, top.st_gid) < 0))
        return hutch__fail_errno(err, "cannot prepare '%s'", upper.text);
    return 0;
}

static int begin_review(struct hutch__volume *volume, hutch_error **err)
{
    if (!hutch__baseline_is_due(volume))
        return 0;
    HUTCH_TRY(hutch__volume_want(volume, "", err));
    return hutch__baseline_renew(volume, err);
}

int hutch__reviews_prepare(const struct hutch__call *call, const struct hutch__container *container,
                           hutch_error **err)
{
    AUTO_REVIEW(review);
    HUTCH_TRY(review_open(call, container, hutch__container_path(call, container->name, "").text,
                          &review, err));
    HUTCH_TRY(hutch__review_recover(&review, err));
    for (size_t i = 0; i < review.count; i++) {
        HUTCH_TRY(begin_review(&review.volumes[i], err));
        hutch__layer_forget_origins(&review.volumes[i]);
        HUTCH_TRY(mirror_top(&review.volumes[i], err));
    }
    return 0;
}

char *hutch__reviews_overlay_options(const struct hutch__identity *identity, const char *target)
{
    struct hutch__path at = hutch__reviews_directory(target);
    return hutch__text_format("lowerdir=%s/lower:%s/points,upperdir=%s/upper,workdir=%s/work,%s",
                              at.text, at.text, at.text, at.text,
                              hutch__overlay_mount_options(identity->xattr_prefix));
}

int hutch__reviews_act(const struct hutch__call *call, const struct hutch__container *container,
                       const struct hutch__review_job *job, hutch_error **err)
{
    AUTO_REVIEW(review);
    HUTCH_TRY(review_open(call, container, hutch__container_path(call, container->name, "").text,
                          &review, err));
    review.options = &job->options;
    review.warning = job->warning;
    if (job->action == HUTCH_REVIEW_RECOVER)
        return hutch__review_recover(&review, err);
    if (job->action == HUTCH_REVIEW_CHECK)
        return hutch__review_check(&review, err);
    if (job->action == HUTCH_REVIEW_DIFF)
        return hutch__review_diff(&review, job->digest, err);
    /* A sandbox that still runs would take the space at once. */
    if (!(job->options.flags & HUTCH_REVIEW_CHECK_ONLY))
        hutch__reserve_release_if_full(call);
    if (job->action == HUTCH_REVIEW_APPLY)
        return hutch__review_apply(&review, err);
    return hutch__review_discard(&review, err);
}

const struct hutch__review_ops hutch__embedded_review = { .act = hutch__reviews_act };
