#include "engine/embedded/store/images.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/embedded/store/base_layer.h"
#include "engine/embedded/store/checkpoints.h"
#include "engine/embedded/store/containers.h"
#include "engine/embedded/store/fetch.h"
#include "engine/embedded/store/image_names.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/platform.h"
#include "engine/embedded/store/scratch.h"
#include "state/lock.h"

void hutch__image_clear(struct hutch__image *image)
{
    json_decref(HUTCH_TAKE(image->document));
    hutch__close(&image->lock);
}

/* Leaves `out` without a document if the image is not there. */
static int hold_digest(const struct hutch__call *call, const char *digest, int operation,
                       struct hutch__image *out, hutch_error **err)
{
    hutch__image_clear(out);
    struct hutch__path directory = hutch__image_path(call, digest, "");
    out->lock = open(directory.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (out->lock < 0 || !hutch__lock_try(out->lock, directory.text, operation)) {
        if (errno != EWOULDBLOCK)
            return errno == ENOENT ? 0 : hutch__fail_errno(err, "cannot open '%s'", directory.text);
        HUTCH_TRY(hutch__cancel_sleep(call->cancel, 5, err));
    }
    return hutch__json_load(hutch__image_path(call, digest, "image.json").text, &out->document,
                            err);
}

/* An empty `stamp` takes whatever the name leads to. */
static int hold_named(const struct hutch__call *call, const char *reference, const char *stamp,
                      struct hutch__image *out, hutch_error **err)
{
    json_auto_t *name = hutch__image_name_read(call, reference);
    if (!name || (*stamp && strcmp(stamp, hutch__json_string(name, "stamp")) != 0))
        return 0;
    return hold_digest(call, hutch__json_string(name, "digest"), LOCK_SH, out, err);
}

static int refresh(const struct hutch__call *call, const char *reference, bool ask_source,
                   struct hutch__image *out, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__image_name_lock(&lock, call, reference, err));
    /* Whoever held the lock may have done the work. */
    if (!ask_source)
        HUTCH_TRY(hold_named(call, reference, "", out, err));
    if (out->document)
        return 0;
    struct hutch__hex stamp;
    HUTCH_TRY(hutch__fetch_stamp(call, reference, &stamp, err));
    HUTCH_TRY(hold_named(call, reference, stamp.text, out, err));
    /* Again if it was removed the moment it arrived. */
    while (!out->document) {
        struct hutch__hex digest;
        HUTCH_TRY(hutch__fetch(call, reference, &digest, err));
        HUTCH_TRY(hold_digest(call, digest.text, LOCK_SH, out, err));
    }
    return hutch__image_name_write(call, reference, hutch__json_string(out->document, "digest"),
                                   stamp.text, err);
}

static int explain(int r, const char *reference, hutch_error **err)
{
    if (r == 0 || r == HUTCH_ECANCELLED)
        return r;
    return hutch__wrap(err, r == HUTCH_EENGINE_FAILED ? HUTCH_EIMAGE : r, "cannot get image '%s'",
                       reference);
}

int hutch__images_hold(const struct hutch__call *call, const char *reference,
                       struct hutch__image *out, hutch_error **err)
{
    /* A local source is cheap to ask. If it has gone, the cached copy serves. */
    struct hutch__hex stamp = { "" };
    bool ask_source = hutch__image_local_path(reference) &&
                      hutch__fetch_stamp(call, reference, &stamp, NULL) == 0;
    HUTCH_TRY(hold_named(call, reference, stamp.text, out, err));
    int r = out->document ? 0 : refresh(call, reference, ask_source, out, err);
    return explain(r < 0 ? r : hutch__platform_check_image(call, out->document, true, err),
                   reference, err);
}

int hutch__images_hold_digest(const struct hutch__call *call, const char *digest,
                              struct hutch__image *out, hutch_error **err)
{
    HUTCH_TRY(hold_digest(call, digest, LOCK_SH, out, err));
    if (!out->document)
        return hutch__fail(err, HUTCH_EIMAGE, "the image %s is gone; pull it again", digest);
    return hutch__platform_check_image(call, out->document, true, err);
}

int hutch__images_prefetch(const struct hutch__call *call, hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    json_auto_t *checkpoint = NULL;
    HUTCH_TRY(hutch__checkpoints_choose(call, &lock, &checkpoint, err));
    HUTCH_AUTO_IMAGE(image);
    const char *reference = hutch__json_string(call->options, "image");
    return checkpoint || strcmp(reference, HUTCH_HOST_IMAGE) == 0
               ? 0
               : hutch__images_hold(call, reference, &image, err);
}

static void show(const struct hutch__call *call, hutch_image_fn visit, const char *reference,
                 const json_t *document)
{
    struct hutch__path platform = hutch__platform_if_foreign(document);
    visit(call->user_data,
          &(hutch_image){ reference, hutch__json_string_or(document, "digest", ""),
                          hutch__json_string_or(document, "pulledAt", ""),
                          (uint64_t)json_integer_value(json_object_get(document, "size")),
                          *platform.text ? platform.text : NULL });
}

int hutch__images_pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                       hutch_error **err)
{
    if (strcmp(reference, HUTCH_HOST_IMAGE) == 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'host' is made from this machine and needs no pull; use it as it is");
    hutch__scratch_sweep(call);
    HUTCH_AUTO_IMAGE(image);
    HUTCH_TRY(explain(refresh(call, reference, true, &image, err), reference, err));
    HUTCH_TRY(
        explain(hutch__platform_check_image(call, image.document, false, err), reference, err));
    hutch__close(&image.lock);
    if (visit)
        show(call, visit, hutch__image_name_canonical(reference).text, image.document);
    return 0;
}

int hutch__images_list(const struct hutch__call *call, hutch_image_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, hutch__image_path(call, "", "").text, err));
    for (int i = 0; i < listing.count; i++) {
        const char *digest = listing.entries[i]->d_name;
        json_auto_t *references = NULL;
        json_auto_t *document = NULL;
        HUTCH_TRY(hutch__image_names_of(call, digest, &references, err));
        int r =
            hutch__json_load(hutch__image_path(call, digest, "image.json").text, &document, err);
        if (r < 0 && r != HUTCH_ENOT_FOUND)
            return r;
        hutch__error_clear(err);
        for (size_t k = 0; document && (k == 0 || k < json_array_size(references)); k++)
            show(call, visit, json_string_value(json_array_get(references, k)), document);
    }
    return 0;
}

static int refuse_if_user(void *digest, const struct hutch__container *container, hutch_error **err)
{
    const char *used = hutch__json_string_or(container->document, "image", "");
    if (strcmp(hutch__image_directory_name(used), hutch__image_directory_name(digest)) != 0)
        return 0;
    return hutch__fail(err, HUTCH_EIN_USE, "sandbox '%s' uses this image; destroy it first",
                       container->name);
}

/* `prefix` needs at least the 12 digits that listings show. */
static int find_digest(const struct hutch__call *call, const char *prefix, struct hutch__path *out,
                       hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    if (hutch__text_matches(prefix, "(sha256:)?[0-9a-f]{12,64}"))
        HUTCH_TRY(hutch__listing_read(&listing, hutch__image_path(call, "", "").text, err));
    for (int i = 0; i < listing.count; i++) {
        *out = hutch__path("%s", listing.entries[i]->d_name);
        if (hutch__text_starts_with(out->text, hutch__image_directory_name(prefix)))
            return 0;
    }
    return hutch__fail(err, HUTCH_ENOT_FOUND, "there is no image '%s'; `hutch images` lists them",
                       prefix);
}

int hutch__images_remove(const struct hutch__call *call, const char *reference, hutch_error **err)
{
    json_auto_t *name = hutch__image_name_read(call, reference);
    struct hutch__path digest = hutch__path("%s", hutch__json_string_or(name, "digest", ""));
    if (!name)
        HUTCH_TRY(find_digest(call, reference, &digest, err));
    HUTCH_AUTO_IMAGE(image);
    json_auto_t *references = NULL;
    /* Even a damaged image can go: all that matters here is the lock. */
    hold_digest(call, digest.text, LOCK_EX, &image, NULL);
    HUTCH_TRY(hutch__image_names_of(call, digest.text, &references, err));
    if (name && json_array_size(references) > 1) {
        hutch__image_name_remove(call, reference);
        return 0;
    }
    HUTCH_TRY(hutch__containers_list(call, refuse_if_user, digest.text, err));
    HUTCH_TRY(hutch__checkpoints_spare_image(call, digest.text, false, err));
    HUTCH_TRY(hutch__scratch_discard(call, hutch__image_path(call, digest.text, "").text, err));
    hutch__image_names_prune(call);
    return 0;
}

/* What a damaged container was made from is not known. */
static int refuse_if_possible_user(void *digest, const struct hutch__container *container,
                                   hutch_error **err)
{
    return container->document ? refuse_if_user(digest, container, err) : HUTCH_EIN_USE;
}

static int prune_one(const struct hutch__call *call, const char *digest, hutch_pruned_fn visit,
                     hutch_error **err)
{
    struct hutch__path directory = hutch__image_path(call, digest, "");
    HUTCH_AUTO_CLOSE int lock = open(directory.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A sandbox that is being created holds it. */
    if (lock < 0 || !hutch__lock_try(lock, directory.text, LOCK_EX))
        return 0;
    int r = hutch__containers_list(call, refuse_if_possible_user, (void *)digest, err);
    r = r < 0 ? r : hutch__checkpoints_spare_image(call, digest, true, err);
    if (r == HUTCH_EIN_USE)
        hutch__error_clear(err);
    if (r < 0)
        return r == HUTCH_EIN_USE ? 0 : r;
    json_auto_t *references = NULL;
    HUTCH_TRY(hutch__image_names_of(call, digest, &references, err));
    const char *name = json_string_value(json_array_get(references, 0));
    uint64_t bytes = hutch__scratch_measure(call, directory.text);
    HUTCH_TRY(hutch__scratch_discard(call, directory.text, err));
    visit(call->user_data,
          &(hutch_pruned){ "image", name ? name : hutch__path("sha256:%s", digest).text, bytes });
    return 0;
}

int hutch__images_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, hutch__image_path(call, "", "").text, err));
    for (int i = 0; i < listing.count; i++) {
        HUTCH_TRY(hutch__cancel_check(call->cancel, err));
        HUTCH_TRY(prune_one(call, listing.entries[i]->d_name, visit, err));
    }
    hutch__image_names_prune(call);
    return 0;
}
