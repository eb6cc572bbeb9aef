#include "engine/embedded/store/reviews.h"

#include <string.h>

#include "archive/tree.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/reserve.h"
#include "engine/embedded/store/scratch.h"
#include "overlay/source.h"
#include "review/review.h"

struct hutch__path hutch__reviews_directory(const char *target)
{
    return hutch__path("review-%.16s", hutch__sha256(target, strlen(target)).text);
}

static int locate(const struct hutch__call *call, const struct hutch__container *container,
                  struct hutch__volume *volume, hutch_error **err)
{
    struct hutch__identity identity;
    HUTCH_TRY(hutch__identity_for_access(container->document, &identity, err));
    volume->state_directory = hutch__container_path(
        call, container->name, hutch__reviews_directory(volume->target.text).text);
    volume->source = hutch__overlay_source_new(volume->state_directory.text, identity.xattr_prefix,
                                               !identity.is_rootless);
    return volume->source ? 0 : hutch__fail_memory(err);
}

static int take_over(const struct hutch__call *call, const struct hutch__volume *volume,
                     hutch_error **err)
{
    if (!hutch__identity_current().is_rootless)
        return 0;
    return hutch__shim_give_to_caller(call, hutch__volume_state_file(volume, "upper").text, err);
}

const struct hutch__review_ops hutch__embedded_review = {
    .locate = locate,
    .delete_tree = hutch__scratch_delete,
    .delete_tree_later = hutch__scratch_delete_later,
    .take_over = take_over,
    .release_reserve = hutch__reserve_release_if_full,
};

/* Makes the mount point of `mount` in the lower layer `points`, if it lies in the review volume. If
 * the runner made it, it would count as one of the sandbox's changes. A failure is left for the
 * runner to report. This is also called for the volume's own mount, and then creates the directory
 * `points` itself. */
static int make_mount_point(const char *directory, const char *volume_target,
                            const struct hutch__mount *mount, hutch_error **err)
{
    if (!mount->target || !hutch__path_within(mount->target, volume_target))
        return 0;
    HUTCH_AUTO_FREE char *point =
        hutch__text_format("%s/points%s", directory, mount->target + strlen(volume_target));
    if (!point)
        return hutch__fail_memory(err);
    struct stat status;
    if (!mount->source || stat(mount->source, &status) < 0 || S_ISDIR(status.st_mode)) {
        hutch__tree_make_directories(point);
        return 0;
    }
    HUTCH_AUTO_FREE char *parent = strndup(point, (size_t)(strrchr(point, '/') - point));
    if (!parent)
        return hutch__fail_memory(err);
    if (hutch__tree_make_directories(parent))
        hutch__file_write(point, "", 0, 0644, NULL);
    return 0;
}

static int make_volume_directory(const struct hutch__volume *volume, const struct hutch__spec *spec,
                                 const char *container_directory, hutch_error **err)
{
    HUTCH_AUTO_FREE char *directory = hutch__text_format(
        "%s/%s", container_directory, hutch__reviews_directory(volume->target.text).text);
    if (!directory)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__directory_make_all(hutch__path("%s/work", directory).text, err));
    /* The overlay's options name this symbolic link, because the project's own path may hold commas
     * and colons, which are separators there. */
    if (symlink(volume->project_path, hutch__path("%s/lower", directory).text) < 0)
        return hutch__fail_errno(err, "cannot make a link in '%s'", directory);
    for (size_t i = 0; i < spec->mounts.count; i++)
        HUTCH_TRY(make_mount_point(directory, volume->target.text, &spec->mounts.items[i], err));
    return 0;
}

int hutch__reviews_make_directories(const struct hutch__call *call,
                                    const struct hutch__container *container, const char *directory,
                                    hutch_error **err)
{
    if (!hutch__spec_count_mounts(call->spec, HUTCH_MOUNT_REVIEW))
        return 0;
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    for (size_t i = 0; i < review.count; i++) {
        /* This refuses a project that is not a readable directory, before the container exists. */
        HUTCH_TRY(hutch__volume_open_project(&review.volumes[i], err));
        HUTCH_TRY(make_volume_directory(&review.volumes[i], call->spec, directory, err));
    }
    return 0;
}

int hutch__reviews_prepare(const struct hutch__call *call, const struct hutch__container *container,
                           hutch_error **err)
{
    HUTCH_AUTO_REVIEW(review);
    HUTCH_TRY(hutch__review_from_container(call, container, &review, err));
    HUTCH_TRY(hutch__review_open(&review, err));
    HUTCH_TRY(hutch__review_prepare_start(&review, err));
    for (size_t i = 0; i < review.count; i++) {
        const struct hutch__volume *volume = &review.volumes[i];
        HUTCH_TRY(hutch__overlay_source_prepare_mount(volume->source, volume->project, err));
    }
    return 0;
}
