#include "engine/embedded/store/images.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/cancel.h"
#include "base/file.h"
#include "config/values.h"
#include "engine/embedded/restrictions.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/fetch.h"
#include "engine/embedded/store/image_names.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/platform.h"
#include "engine/embedded/store/scratch.h"
#include "state/home.h"
#include "state/lock.h"

enum { LOCK_POLL_MS = 5 };

void hutch__image_clear(struct hutch__image *image)
{
    json_decref(HUTCH_TAKE(image->document));
    hutch__close(&image->lock);
}

static int load_document(const struct hutch__call *call, const char *digest, json_t **out,
                         hutch_error **err)
{
    return hutch__json_load(hutch__image_path(call, digest, "image.json").text, out, err);
}

/* Locks the image's directory with `lock_mode`, which is LOCK_SH or LOCK_EX, and reads its
 * image.json. `out` is left without a document if the image is not cached. */
static int hold_by_digest(const struct hutch__call *call, const char *digest, int lock_mode,
                          struct hutch__image *out, hutch_error **err)
{
    hutch__image_clear(out);
    struct hutch__path directory = hutch__image_path(call, digest, "");
    out->lock = open(directory.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (out->lock < 0 || !hutch__lock_try(out->lock, directory.text, lock_mode)) {
        if (errno == ENOENT)
            return 0;
        if (errno != EWOULDBLOCK)
            return hutch__fail_errno(err, "cannot open '%s'", directory.text);
        HUTCH_TRY(hutch__cancel_sleep(call->cancel, LOCK_POLL_MS, err));
    }
    return load_document(call, digest, &out->document, err);
}

/* Holds the image that the name leads to, if that is cached. If `stamp` is not NULL, it must also
 * equal the stamp that was recorded at the fetch, which shows that the image in the registry or
 * local file has not changed since (see fetch.h). */
static int hold_by_name(const struct hutch__call *call, const struct hutch__image_name *name,
                        const struct hutch__hex *stamp, struct hutch__image *out, hutch_error **err)
{
    json_auto_t *entry = NULL;
    HUTCH_TRY(hutch__image_name_read(call, name, &entry, err));
    if (!entry || (stamp && strcmp(stamp->text, hutch__json_string(entry, "stamp")) != 0))
        return 0;
    return hold_by_digest(call, hutch__json_string(entry, "digest"), LOCK_SH, out, err);
}

/* Holds the image that the registry or local file has now, and fetches it if the cached one is out
 * of date. The caller holds the name's lock. */
static int hold_latest_locked(const struct hutch__call *call, const char *reference,
                              const struct hutch__image_name *name, struct hutch__image *out,
                              hutch_error **err)
{
    if (name->is_built)
        return hutch__fail(err, HUTCH_EIMAGE,
                           "it was built here, so it is not looked up in a registry; build it "
                           "again, or free its name with `hutch images rm`");
    struct hutch__hex stamp;
    HUTCH_TRY(hutch__fetch_stamp(call, reference, &stamp, err));
    HUTCH_TRY(hold_by_name(call, name, &stamp, out, err));
    /* The fetch is repeated if someone removed the image before it could be locked here. */
    while (!out->document) {
        struct hutch__hex digest;
        HUTCH_TRY(hutch__fetch_image(call, reference, &digest, err));
        HUTCH_TRY(hold_by_digest(call, digest.text, LOCK_SH, out, err));
    }
    return hutch__image_name_write(call, name, hutch__json_string(out->document, "digest"),
                                   stamp.text, err);
}

static int hold_latest(const struct hutch__call *call, const char *reference,
                       const struct hutch__image_name *name, struct hutch__image *out,
                       hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__image_name_lock(call, name, &lock, err));
    return hold_latest_locked(call, reference, name, out, err);
}

static int hold_after_cache_miss(const struct hutch__call *call, const char *reference,
                                 const struct hutch__image_name *name, struct hutch__image *out,
                                 hutch_error **err)
{
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__image_name_lock(call, name, &lock, err));
    /* Whoever held the lock before may have fetched the image. */
    HUTCH_TRY(hold_by_name(call, name, NULL, out, err));
    return out->document ? 0 : hold_latest_locked(call, reference, name, out, err);
}

/* Adds the image's name to the error, and turns a failure of skopeo or umoci into HUTCH_EIMAGE. */
static int wrap_image_error(int code, const char *reference, hutch_error **err)
{
    if (code == 0 || code == HUTCH_ECANCELLED)
        return code;
    if (code == HUTCH_EENGINE_FAILED)
        code = HUTCH_EIMAGE;
    return hutch__wrap(err, code, "cannot get image '%s'", reference);
}

static int check_usable(const struct hutch__call *call, const struct hutch__image *image,
                        hutch_error **err)
{
    HUTCH_TRY(hutch__platform_check_image_matches(call->spec, image->document, err));
    return hutch__platform_check_image_runs(image->document, err);
}

int hutch__images_hold(const struct hutch__call *call, const char *reference,
                       struct hutch__image *out, hutch_error **err)
{
    HUTCH_AUTO_IMAGE_NAME(name);
    HUTCH_TRY(hutch__image_name_init(&name, call, reference, err));
    /* A local source is cheap to check for changes. If it has gone, the cached copy is used. */
    struct hutch__hex stamp;
    bool has_local_source = hutch__image_local_path(reference) &&
                            hutch__fetch_stamp(call, reference, &stamp, NULL) == 0;
    HUTCH_TRY(hold_by_name(call, &name, has_local_source ? &stamp : NULL, out, err));
    /* Nothing is downloaded for a sandbox that could not start. */
    if (!out->document)
        HUTCH_TRY(hutch__shim_check_user_namespace(call, err));

    int r = 0;
    if (!out->document && has_local_source)
        r = hold_latest(call, reference, &name, out, err);
    else if (!out->document)
        r = hold_after_cache_miss(call, reference, &name, out, err);
    if (r == 0)
        r = check_usable(call, out, err);
    return wrap_image_error(r, reference, err);
}

int hutch__images_hold_digest(const struct hutch__call *call, const char *digest,
                              struct hutch__image *out, hutch_error **err)
{
    HUTCH_TRY(hold_by_digest(call, digest, LOCK_SH, out, err));
    if (!out->document)
        return hutch__fail_because(err, HUTCH_EIMAGE, HUTCH_REASON_NO_SUCH_IMAGE,
                                   "the image %s is gone; pull it again", digest);
    return check_usable(call, out, err);
}

int hutch__images_hold_if_cached(const struct hutch__call *call, const char *digest,
                                 struct hutch__image *out, hutch_error **err)
{
    return hold_by_digest(call, digest, LOCK_SH, out, err);
}

int hutch__images_name_built(const struct hutch__call *call, const char *reference,
                             const struct hutch__image *image, hutch_error **err)
{
    HUTCH_AUTO_IMAGE_NAME(name);
    HUTCH_TRY(hutch__image_name_init_built(&name, reference, err));
    /* An older hutch would prune the image, as one that can be pulled again. */
    HUTCH_TRY(hutch__home_raise_format(call->home.text, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__image_name_lock(call, &name, &lock, err));
    return hutch__image_name_write(call, &name, hutch__json_string(image->document, "digest"),
                                   HUTCH_BUILT_STAMP, err);
}

void hutch__images_lock_for_removal(const struct hutch__call *call, const char *digest,
                                    struct hutch__image *out)
{
    hold_by_digest(call, digest, LOCK_EX, out, NULL);
}

int hutch__images_prefetch(const struct hutch__call *call, hutch_error **err)
{
    if (call->spec->image.is_host)
        return 0;
    HUTCH_AUTO_IMAGE(image);
    return hutch__images_hold(call, call->spec->image.reference, &image, err);
}

/* `reference` is NULL for an image that no name leads to. */
static void report_image(hutch_image_fn visit, void *user_data, const char *reference,
                         const json_t *document)
{
    struct hutch__platform platform = hutch__platform_of_image(document);
    char platform_text[80];
    snprintf(platform_text, sizeof(platform_text), "%.32s/%.32s", platform.os, platform.arch);
    hutch_image image = {
        .reference = reference,
        .digest = hutch__json_string_or(document, "digest", ""),
        .pulled_at = hutch__json_string_or(document, "pulledAt", ""),
        .size_bytes = (uint64_t)json_integer_value(json_object_get(document, "size")),
        .platform = hutch__platform_is_native(&platform) ? NULL : platform_text,
    };
    visit(user_data, &image);
}

int hutch__images_report(const char *reference, const json_t *document, hutch_image_fn visit,
                         void *user_data, hutch_error **err)
{
    HUTCH_AUTO_IMAGE_NAME(name);
    HUTCH_TRY(hutch__image_name_init_built(&name, reference, err));
    report_image(visit, user_data, name.reference, document);
    return 0;
}

/* With only one id, unpacking needs no user namespace. An image may then be pulled where no sandbox
 * can run, as in the build of another image. AppArmor's rule is reported in any case, since it is
 * on the machines where the sandboxes are meant to run. */
static int check_before_pull(const struct hutch__call *call, hutch_error **err)
{
    struct hutch__identity identity = hutch__identity_current();
    bool has_one_id;
    HUTCH_TRY(hutch__identity_has_one_id(&identity, &has_one_id, err));
    if (has_one_id && !hutch__apparmor_restricts_user_namespaces())
        return 0;
    return hutch__shim_check_user_namespace(call, err);
}

int hutch__images_pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                       hutch_error **err)
{
    if (strcmp(reference, HUTCH_HOST_IMAGE) == 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "'host' is made from this machine and needs no pull; use it as it is");
    HUTCH_TRY(check_before_pull(call, err));
    hutch__scratch_sweep(call);
    HUTCH_AUTO_IMAGE_NAME(name);
    HUTCH_TRY(hutch__image_name_init(&name, call, reference, err));
    HUTCH_AUTO_IMAGE(image);
    int r = hold_latest(call, reference, &name, &image, err);
    if (r == 0)
        r = hutch__platform_check_image_matches(call->spec, image.document, err);
    if (r < 0)
        return wrap_image_error(r, reference, err);
    /* The callback is the caller's code, and may want to remove the image, so unlock it first. */
    hutch__close(&image.lock);
    if (visit)
        report_image(visit, call->user_data, name.reference, image.document);
    return 0;
}

/* An image is reported once for each of its names, or once without a name. */
static int list_one_image(const struct hutch__call *call, const char *digest, hutch_image_fn visit,
                          hutch_error **err)
{
    json_auto_t *references = NULL;
    HUTCH_TRY(hutch__image_names_of(call, digest, &references, err));
    json_auto_t *document = NULL;
    int r = load_document(call, digest, &document, err);
    /* The listing takes no lock, so the image may have just been removed. */
    if (r == HUTCH_ENOT_FOUND) {
        hutch__error_clear(err);
        return 0;
    }
    if (r < 0)
        return r;
    if (json_array_size(references) == 0)
        report_image(visit, call->user_data, NULL, document);
    for (size_t i = 0; i < json_array_size(references); i++)
        report_image(visit, call->user_data, json_string_value(json_array_get(references, i)),
                     document);
    return 0;
}

int hutch__images_list(const struct hutch__call *call, hutch_image_fn visit, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, hutch__image_path(call, "", "").text, err));
    for (int i = 0; i < listing.count; i++)
        HUTCH_TRY(list_one_image(call, listing.entries[i]->d_name, visit, err));
    return 0;
}
