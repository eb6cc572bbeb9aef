#include "engine/embedded/store/fetch.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/embedded/identity.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/platform.h"
#include "engine/embedded/store/scratch.h"
#include "engine/embedded/store/skopeo.h"
#include "engine/pull_failure.h"
#include "state/lock.h"

enum {
    DIGEST_DIGITS = 64,
};

struct fetch {
    const struct hutch__call *call;
    const char *reference;
    const char *directory; /* the scratch directory that receives the image */
    uint64_t downloaded_bytes;
    bool has_zstd_layers;
    uint64_t layer_bytes;
    json_t *config; /* the OCI config, once make_document() has read it */
};

static void fetch_clear(struct fetch *fetch)
{
    json_decref(fetch->config);
}

/* The stamp of an archive is a hash of its inode number, size and ctime. For a directory, those of
 * its index.json are used. `location` is the path, which a colon and a tag may follow. */
static int stamp_local_image(const char *location, struct hutch__hex *out, hutch_error **err)
{
    struct hutch__path path = hutch__path("%.*s", (int)strcspn(location, ":"), location);
    struct stat status;
    int r = stat(path.text, &status);
    if (r == 0 && S_ISDIR(status.st_mode))
        r = stat(hutch__path("%s/index.json", path.text).text, &status);
    if (r < 0) {
        bool is_missing = errno == ENOENT || errno == ENOTDIR;
        return hutch__fail_because(
            err, HUTCH_EIMAGE, is_missing ? HUTCH_REASON_NO_SUCH_IMAGE : HUTCH_REASON_NONE,
            "there is no image at '%s' (%s); check the path", path.text, strerror(errno));
    }
    const int64_t fields[] = { (int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                               status.st_ctim.tv_nsec };
    *out = hutch__sha256(fields, sizeof(fields));
    return 0;
}

/* The stamp of an image in a registry is a hash of its OCI manifest. */
static int stamp_registry_image(const struct hutch__call *call, const char *reference,
                                struct hutch__hex *out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf manifest = { 0 };
    HUTCH_TRY(hutch__skopeo_read_manifest(call, reference, &manifest, err));
    *out = hutch__sha256(hutch__buf_text(&manifest), manifest.length);
    return 0;
}

int hutch__fetch_stamp(const struct hutch__call *call, const char *reference,
                       struct hutch__hex *out, hutch_error **err)
{
    const char *location = hutch__image_local_path(reference);
    if (location)
        return stamp_local_image(location, out, err);
    return stamp_registry_image(call, reference, out, err);
}

/* Reads the JSON blob that an OCI descriptor names. */
static int load_blob(const struct fetch *fetch, const json_t *descriptor, json_t **out,
                     hutch_error **err)
{
    const char *digest = hutch__json_string_or(descriptor, "digest", "");
    const char *digits = hutch__image_directory_name(digest);
    if (!hutch__text_starts_with(digest, "sha256:") ||
        !hutch__text_consists_of(digits, HUTCH_HEX_DIGITS, DIGEST_DIGITS, DIGEST_DIGITS))
        return hutch__fail(err, HUTCH_EIMAGE, "it is not a container image with SHA-256 digests");
    HUTCH_AUTO_FREE char *path = hutch__text_format(
        "%s/" HUTCH_DOWNLOADED_LAYOUT "/blobs/sha256/%s", fetch->directory, digits);
    return path ? hutch__json_load(path, out, err) : hutch__fail_memory(err);
}

static void read_layers(struct fetch *fetch, const json_t *manifest)
{
    const json_t *layers = json_object_get(manifest, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        fetch->layer_bytes += (uint64_t)json_integer_value(json_object_get(layer, "size"));
        if (hutch__text_ends_with(hutch__json_string_or(layer, "mediaType", ""), "zstd"))
            fetch->has_zstd_layers = true;
    }
}

/* Builds the content of image.json from the downloaded layout, and notes how that is compressed. */
static int make_document(struct fetch *fetch, json_t **out, hutch_error **err)
{
    json_auto_t *index = NULL;
    json_auto_t *manifest = NULL;
    HUTCH_AUTO_FREE char *index_path =
        hutch__text_format("%s/" HUTCH_DOWNLOADED_LAYOUT "/index.json", fetch->directory);
    if (!index_path)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__json_load(index_path, &index, err));
    const json_t *manifest_descriptor = json_array_get(json_object_get(index, "manifests"), 0);
    HUTCH_TRY(load_blob(fetch, manifest_descriptor, &manifest, err));
    read_layers(fetch, manifest);
    const json_t *config_descriptor = json_object_get(manifest, "config");
    HUTCH_TRY(load_blob(fetch, config_descriptor, &fetch->config, err));
    const json_t *config = fetch->config;
    /* clang-format off */
    *out = json_pack("{ss sI ss sO*}",
                     "digest", hutch__json_string(config_descriptor, "digest"),
                     "size", (json_int_t)fetch->downloaded_bytes,
                     "pulledAt", hutch__timestamp_now().text,
                     "config", json_object_get(config, "config"));
    /* clang-format on */
    hutch__json_set_text(out, "os", hutch__json_string(config, "os"));
    hutch__json_set_text(out, "architecture", hutch__json_string(config, "architecture"));
    hutch__json_set_text(out, "variant", hutch__json_string(config, "variant"));
    return *out ? 0 : hutch__fail_memory(err);
}

/* A Dockerfile that starts from the image needs these settings, which the OCI format lacks.
 * `config` is the image's config in Docker's format. */
static int add_docker_settings(json_t *document, const json_t *config, hutch_error **err)
{
    static const char *const keys[] = { "Shell", "OnBuild" };
    json_t *settings = json_object_get(document, "config");
    for (size_t i = 0; json_is_object(settings) && i < HUTCH_COUNT(keys); i++) {
        json_t *value = json_object_get(json_object_get(config, "config"), keys[i]);
        if (json_array_size(value) && json_object_set(settings, keys[i], value) < 0)
            return hutch__fail_memory(err);
    }
    return 0;
}

static bool history_has_docker_settings(const json_t *config)
{
    const json_t *history = json_object_get(config, "history");
    for (size_t i = 0; i < json_array_size(history); i++) {
        const char *step = hutch__json_string_or(json_array_get(history, i), "created_by", "");
        if (strstr(step, "SHELL [") || strstr(step, "ONBUILD "))
            return true;
    }
    return false;
}

/* Registries count each request against their limit, so the original config is read only for the
 * few images that need it. */
static int recover_docker_settings(const struct fetch *fetch, json_t *document, hutch_error **err)
{
    if (!history_has_docker_settings(fetch->config))
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(
        hutch__skopeo_read_config(fetch->call, fetch->reference, fetch->directory, &text, err));
    json_auto_t *config = NULL;
    HUTCH_TRY(hutch__json_parse_object(hutch__buf_text(&text), text.length, &config, err));
    return add_docker_settings(document, config, err);
}

/* The `tick` of umoci, whose progress cannot be measured. */
static bool report_unpacking(void *context)
{
    const struct fetch *fetch = context;
    HUTCH_AUTO_BUF struct hutch__buf step = { 0 };
    hutch__buf_printf(&step, "unpacking %s", fetch->reference);
    if (!step.failed)
        hutch__call_progress(fetch->call, step.data, 0);
    return false;
}

/* The kernel answers lchown() with EINVAL only for an id that the user namespace does not have. */
static int add_unpack_remedy(hutch_error **err, int code, const struct hutch__identity *identity,
                             const struct hutch__subordinate_ids *ids)
{
    const char *message = hutch_error_message(err ? *err : NULL);
    if (!strstr(message, "lchown ") || !hutch__text_ends_with(message, ": invalid argument"))
        return hutch__pull_failure_add_local_remedy(err, code);
    if (!identity->is_rootless)
        return hutch__error_add_remedy(err, code,
                                       "that file's owner or group has an id that is outside the "
                                       "user namespace in which hutch runs");
    return hutch__fail(err, code,
                       "%s; that file's owner or group has an id above your %s subordinate user "
                       "ids and %s group ids, so give your account larger ranges in /etc/subuid "
                       "and /etc/subgid",
                       message, ids->users.count, ids->groups.count);
}

/* Unpacks the image in `layout` to "image/rootfs" in the fetch's directory. */
static int run_umoci(struct fetch *fetch, const char *layout, hutch_error **err)
{
    const struct hutch__call *call = fetch->call;
    /* A sandbox with only one id has no other user to whom umoci could give files. */
    struct hutch__identity identity = hutch__identity_current();
    struct hutch__subordinate_ids ids = { 0 };
    HUTCH_TRY(hutch__identity_find_subordinate_ids(&identity, &ids, err));
    const char *rootless_flag = ids.has_one_id ? "--rootless" : "--rootless=false";
    const char *const argv[] = {
        "umoci", "raw", "unpack", "--image", layout, rootless_flag, "image/rootfs", NULL,
    };
    struct hutch__shim_job job = {
        .process = { .name = "umoci unpack",
                     .argv = argv,
                     .timeout_ms = call->timeout_ms * HUTCH_SLOW_STEP_FACTOR,
                     .cancel = call->cancel,
                     .tick = report_unpacking,
                     .context = fetch },
        .directory = fetch->directory,
        .as_root = !ids.has_one_id,
    };
    report_unpacking(fetch);
    int r = hutch__shim_run(call, &job, err);
    /* When a write fails, umoci's decompressor may crash before the cause is printed. */
    struct statvfs disk;
    if (r == HUTCH_EENGINE_FAILED && statvfs(fetch->directory, &disk) == 0 && disk.f_blocks &&
        !disk.f_bavail)
        hutch__error_set(err, r, 0, "umoci unpack failed: no space left on device");
    return r < 0 ? add_unpack_remedy(err, r, &identity, &ids) : 0;
}

/* umoci reads zstd only from version 0.5, which Debian 12 and Ubuntu 24.04 do not have. skopeo
 * could convert the layers as it downloads them, but a retry would then not recognise the finished
 * ones. */
static int unpack(struct fetch *fetch, hutch_error **err)
{
    if (!fetch->has_zstd_layers)
        return run_umoci(fetch, HUTCH_DOWNLOADED_LAYOUT HUTCH_LAYOUT_TAG, err);
    HUTCH_TRY(hutch__skopeo_convert_to_gzip(fetch->call, fetch->reference, fetch->directory, err));
    return run_umoci(fetch, HUTCH_GZIP_LAYOUT HUTCH_LAYOUT_TAG, err);
}

static int add_to_cache(struct fetch *fetch, const json_t *document, const char *destination,
                        hutch_error **err)
{
    HUTCH_AUTO_FREE char *draft = hutch__text_format("%s/image", fetch->directory);
    HUTCH_AUTO_FREE char *document_path =
        hutch__text_format("%s/image/image.json", fetch->directory);
    if (!draft || !document_path)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__directory_make(draft, 0700, err));
    HUTCH_TRY(unpack(fetch, err));
    HUTCH_TRY(hutch__json_save(document_path, document, err));

    /* A cached tree is never checked again, so it must be on the disk before it gets its name. */
    HUTCH_TRY(hutch__layout_make_directory(fetch->call, "images", err));
    HUTCH_AUTO_CLOSE int fd = open(draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || syncfs(fd) < 0 || rename(draft, destination) < 0)
        return hutch__fail_errno(err, "cannot store '%s'", destination);
    return 0;
}

/* Two references can lead to one digest, so the caller's lock on the image's name is not enough,
 * and this also locks the digest. */
static int unpack_unless_cached(struct fetch *fetch, const json_t *document,
                                const struct hutch__hex *digest, hutch_error **err)
{
    char lock_name[sizeof("_unpack-") + sizeof(digest->text)];
    snprintf(lock_name, sizeof(lock_name), "_unpack-%s", digest->text);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(fetch->call, &lock, lock_name, err));
    struct hutch__path destination = hutch__image_path(fetch->call, digest->text, "");
    if (access(destination.text, F_OK) == 0)
        return 0;
    return add_to_cache(fetch, document, destination.text, err);
}

int hutch__fetch_image(const struct hutch__call *call, const char *reference,
                       struct hutch__hex *digest, hutch_error **err)
{
    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    HUTCH_CLEANUP(fetch_clear)
    struct fetch fetch = { .call = call, .reference = reference, .directory = scratch.path.text };

    json_auto_t *document = NULL;
    HUTCH_TRY(
        hutch__skopeo_download(call, reference, fetch.directory, &fetch.downloaded_bytes, err));
    HUTCH_TRY(make_document(&fetch, &document, err));
    HUTCH_TRY(hutch__platform_check_image_matches(call->spec, document, err));
    HUTCH_TRY(recover_docker_settings(&fetch, document, err));
    snprintf(digest->text, sizeof(digest->text), "%s",
             hutch__image_directory_name(hutch__json_string(document, "digest")));
    return unpack_unless_cached(&fetch, document, digest, err);
}

int hutch__fetch_built_image(const struct hutch__call *call, const char *reference,
                             const char *directory, const struct hutch__hex *digest,
                             const json_t *config, hutch_error **err)
{
    HUTCH_CLEANUP(fetch_clear)
    struct fetch fetch = { .call = call, .reference = reference, .directory = directory };
    json_auto_t *document = NULL;
    HUTCH_TRY(make_document(&fetch, &document, err));
    HUTCH_TRY(add_docker_settings(document, config, err));
    hutch__json_merge(&document, json_pack("{ss+ sI}", "digest", "sha256:", digest->text, "size",
                                           (json_int_t)fetch.layer_bytes));
    if (!document)
        return hutch__fail_memory(err);
    return unpack_unless_cached(&fetch, document, digest, err);
}
