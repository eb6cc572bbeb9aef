#include "engine/embedded/store/collection.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/cancel.h"
#include "base/failures.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/build/cache.h"
#include "engine/embedded/store/containers.h"
#include "engine/embedded/store/host/layer.h"
#include "engine/embedded/store/image_names.h"
#include "engine/embedded/store/images.h"
#include "engine/embedded/store/layers/unused.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/scratch.h"
#include "state/lock.h"

enum {
    /* A digest may be shortened to the digits that listings show. */
    DIGEST_DIGITS_MIN = 12,
    DIGEST_DIGITS = 64,
};

int hutch__collection_remove_container(const struct hutch__call *call,
                                       const struct hutch__container *container, hutch_error **err)
{
    struct hutch__path directory = hutch__container_path(call, container->name, "");
    /* Someone who destroys a lasting sandbox may want its space back, and so waits for that. */
    if (json_object_get(container->labels, HUTCH_EPHEMERAL_LABEL))
        HUTCH_TRY(hutch__scratch_delete_later(call, directory.text, err));
    else
        HUTCH_TRY(hutch__scratch_delete_atomically(call, directory.text, err));
    hutch__layers_release(call, container->document);
    return 0;
}

struct image_usage {
    const char *digest;
    bool any_damaged;
};

/* `document` is a container's or a checkpoint's. */
static bool uses_image(const json_t *document, const char *digest)
{
    return hutch__is_same_digest(hutch__json_string_or(document, "image", ""), digest);
}

static int refuse_if_container_uses_image(void *context, const struct hutch__container *container,
                                          hutch_error **err)
{
    struct image_usage *usage = context;
    if (!hutch__container_exists(container))
        usage->any_damaged = true;
    if (!uses_image(container->document, usage->digest))
        return 0;
    return hutch__fail(err, HUTCH_EIN_USE, "sandbox '%s' uses this image; destroy it first",
                       container->name);
}

/* Fails with HUTCH_EIN_USE if a container or a checkpoint is known to use the image. The containers
 * are read first, because a sandbox may be checkpointed and then destroyed between the two reads.
 * In the other order, neither read would see it. */
static int check_image_unused(const struct hutch__call *call, struct image_usage *usage,
                              hutch_error **err)
{
    HUTCH_TRY(hutch__containers_list(call, refuse_if_container_uses_image, usage, err));
    struct hutch__checkpoint_files files = hutch__call_checkpoint_files(call);
    HUTCH_AUTO_CHECKPOINT_LIST(checkpoints);
    HUTCH_TRY(hutch__checkpoint_files_read(&files, &checkpoints, err));
    if (checkpoints.any_damaged)
        usage->any_damaged = true;
    for (size_t i = 0; i < checkpoints.count; i++)
        if (uses_image(checkpoints.items[i].document, usage->digest))
            return hutch__fail(err, HUTCH_EIN_USE,
                               "the checkpoint '%.200s' uses this image; remove it first",
                               checkpoints.items[i].name);
    return 0;
}

/* Lists the cached images, and points *digest at the first one that starts with `prefix`. */
static int find_image_by_digest(const struct hutch__call *call, const char *prefix,
                                struct hutch__listing *images, const char **digest,
                                hutch_error **err)
{
    const char *digits = prefix;
    if (hutch__text_starts_with(prefix, "sha256:"))
        digits = hutch__image_directory_name(prefix);
    if (hutch__text_consists_of(digits, HUTCH_HEX_DIGITS, DIGEST_DIGITS_MIN, DIGEST_DIGITS))
        HUTCH_TRY(hutch__listing_read(images, hutch__image_path(call, "", "").text, err));
    for (int i = 0; i < images->count; i++) {
        *digest = images->entries[i]->d_name;
        if (hutch__text_starts_with(*digest, digits))
            return 0;
    }
    return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_IMAGE,
                               "there is no image '%s'; `hutch images` lists them", prefix);
}

int hutch__collection_remove_image(const struct hutch__call *call, const char *reference,
                                   hutch_error **err)
{
    HUTCH_AUTO_IMAGE_NAME(name);
    HUTCH_TRY(hutch__image_name_init(&name, call, reference, err));
    json_auto_t *entry = NULL;
    HUTCH_TRY(hutch__image_name_read(call, &name, &entry, err));
    struct image_usage usage = { .digest = hutch__json_string(entry, "digest") };
    HUTCH_AUTO_LISTING struct hutch__listing images = { 0 };
    if (!entry)
        HUTCH_TRY(find_image_by_digest(call, reference, &images, &usage.digest, err));

    HUTCH_AUTO_IMAGE(image);
    hutch__images_lock_for_removal(call, usage.digest, &image);
    json_auto_t *references = NULL;
    if (entry)
        HUTCH_TRY(hutch__image_names_of(call, usage.digest, &references, err));
    if (json_array_size(references) > 1) {
        hutch__image_name_remove(call, &name);
        return 0;
    }
    /* The user asked for this removal, so a damaged container or checkpoint does not prevent it. */
    HUTCH_TRY(check_image_unused(call, &usage, err));
    HUTCH_TRY(hutch__scratch_delete_atomically(call, hutch__image_path(call, usage.digest, "").text,
                                               err));
    hutch__image_names_prune(call);
    hutch__build_cache_forget(call, usage.digest);
    return 0;
}

static int prune_image(const struct hutch__call *call, const char *digest, hutch_pruned_fn visit,
                       hutch_error **err)
{
    struct hutch__path directory = hutch__image_path(call, digest, "");
    HUTCH_AUTO_CLOSE int lock = open(directory.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Skip the image if it is locked, because another call is then creating a sandbox from it. */
    if (lock < 0 || !hutch__lock_try(lock, directory.text, LOCK_EX))
        return 0;
    /* A built image could not be pulled again. */
    bool has_built_name;
    HUTCH_TRY(hutch__image_has_built_name(call, digest, &has_built_name, err));
    if (has_built_name)
        return 0;
    struct image_usage usage = { .digest = digest };
    int r = check_image_unused(call, &usage, err);
    if (r == HUTCH_EIN_USE) {
        hutch__error_clear(err);
        return 0;
    }
    if (r < 0 || usage.any_damaged)
        return r;

    json_auto_t *references = NULL;
    HUTCH_TRY(hutch__image_names_of(call, digest, &references, err));
    char full_digest[sizeof("sha256:") + NAME_MAX];
    snprintf(full_digest, sizeof(full_digest), "sha256:%s", digest);
    const char *name = json_string_value(json_array_get(references, 0));
    return hutch__scratch_delete_and_report(call, directory.text, "image",
                                            name ? name : full_digest, visit, err);
}

static int prune_images(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing images = { 0 };
    HUTCH_TRY(hutch__listing_read(&images, hutch__image_path(call, "", "").text, err));
    for (int i = 0; i < images.count; i++) {
        HUTCH_TRY(hutch__cancel_check(call->cancel, err));
        HUTCH_TRY(prune_image(call, images.entries[i]->d_name, visit, err));
    }
    hutch__image_names_prune(call);
    return 0;
}

static int note_if_host_image(void *context, const struct hutch__container *container,
                              hutch_error **err)
{
    (void)err;
    /* A damaged container has no document, and so counts too. */
    if (!json_object_get(container->document, "image"))
        *(bool *)context = true;
    return 0;
}

/* These are small, and made again when they are needed, so they are not reported. */
static int prune_host_layers(const struct hutch__call *call, hutch_error **err)
{
    struct hutch__path directory = hutch__host_layer_path(call, "");
    HUTCH_AUTO_CLOSE int lock = open(directory.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || !hutch__lock_try(lock, directory.text, LOCK_EX))
        return 0;
    bool is_used = false;
    HUTCH_TRY(hutch__containers_list(call, note_if_host_image, &is_used, err));
    return is_used ? 0 : hutch__scratch_delete_atomically(call, directory.text, err);
}

/* Clears what a runtime has left in the container directory `name`. */
static int prune_container_directory(const struct hutch__call *call, const char *name,
                                     hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__cancel_check(call->cancel, err));
    HUTCH_TRY(hutch__lock_take_if_free(&lock, call->home.text, name, err));
    if (!lock.is_held)
        return 0;
    if (hutch__containers_find(call, name, &container, NULL) < 0 || container.running)
        return 0;
    /* A container that ended by itself has left its runtime's state and its cgroups. */
    if (hutch__container_exists(&container))
        return call->engine->stop(call, &container, 0, err);

    /* A directory without a container holds only the mount points of a runtime that was killed. */
    struct hutch__path directory = hutch__container_path(call, name, "");
    if (access(directory.text, F_OK) < 0)
        return 0;
    return hutch__scratch_delete_and_report(call, directory.text, "leftover", directory.text, visit,
                                            err);
}

static int prune_container_directories(const struct hutch__call *call, hutch_pruned_fn visit,
                                       hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, hutch__container_path(call, "", "").text, err));
    HUTCH_AUTO_FAILURES(failures);
    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        int r = prune_container_directory(call, name, visit, err);
        if (r < 0)
            r = hutch__wrap(err, r, "cannot prune container '%s'", name);
        HUTCH_TRY(hutch__failures_defer(&failures, r, err));
    }
    return hutch__failures_report(&failures, err);
}

int hutch__collection_prune(const struct hutch__call *call, hutch_pruned_fn visit,
                            hutch_error **err)
{
    hutch__scratch_prune(call, visit);
    HUTCH_AUTO_FAILURES(failures);
    HUTCH_TRY(hutch__failures_defer(&failures, prune_container_directories(call, visit, err), err));
    HUTCH_TRY(hutch__failures_defer(&failures, hutch__layers_prune(call, visit, err), err));
    HUTCH_TRY(hutch__failures_defer(&failures, prune_images(call, visit, err), err));
    HUTCH_TRY(hutch__failures_defer(&failures, hutch__build_cache_prune(call, visit, err), err));
    HUTCH_TRY(hutch__failures_defer(&failures, prune_host_layers(call, err), err));
    return hutch__failures_report(&failures, err);
}
