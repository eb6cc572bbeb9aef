#include "engine/embedded/store/fetch.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/pattern.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/embedded/identity.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/platform.h"
#include "engine/embedded/store/scratch.h"
#include "state/lock.h"

enum {
    /* The call's timeout is multiplied by these factors. The first limits how long a download may
     * make no progress, and the second how long unpacking may take. */
    STALL_TIMEOUT_FACTOR = 4,
    UNPACK_TIMEOUT_FACTOR = 120,
    DIGEST_DIGITS = 64,
};

/* The state of one lookup or fetch. */
struct fetch {
    const struct hutch__call *call;
    const char *reference;
    char *source;           /* the reference as skopeo takes it */
    bool allows_plain_http; /* as in Docker, a registry on this machine needs no TLS */
    const char *directory;  /* the scratch directory that receives the image */
    char *step;             /* the progress message, such as "fetching alpine" */
    uint64_t downloaded_bytes;
};

static void fetch_clear(struct fetch *fetch)
{
    free(fetch->source);
    free(fetch->step);
}

#define AUTO_FETCH(name) HUTCH_CLEANUP(fetch_clear) struct fetch name = { 0 }

static int fetch_init(struct fetch *fetch, const struct hutch__call *call, const char *reference,
                      hutch_error **err)
{
    static struct hutch__pattern loopback_registry = {
        .source = "docker://(localhost|127(\\.[0-9]+){3}|\\[::1\\])(:[0-9]+)?/.*"
    };
    fetch->call = call;
    fetch->reference = reference;
    bool has_transport =
        hutch__image_local_path(reference) || hutch__text_starts_with(reference, "docker://");
    fetch->source = hutch__text_format("%s%s", has_transport ? "" : "docker://", reference);
    if (!fetch->source)
        return hutch__fail_memory(err);
    return hutch__pattern_match(&loopback_registry, fetch->source, &fetch->allows_plain_http, err);
}

/* Tells the caller of a new step, such as "fetching alpine". */
static int begin_step(struct fetch *fetch, const char *action, hutch_error **err)
{
    free(fetch->step);
    fetch->step = hutch__text_format("%s %s", action, fetch->reference);
    if (!fetch->step)
        return hutch__fail_memory(err);
    hutch__call_progress(fetch->call, fetch->step, 0);
    return 0;
}

/* The subprocess's periodic `tick` callback, for a step whose progress cannot be measured. */
static bool report_waiting(void *context)
{
    const struct fetch *fetch = context;
    hutch__call_progress(fetch->call, fetch->step, 0);
    return false;
}

static uint64_t sum_file_sizes(const char *directory)
{
    FTS *walk = fts_open((char *[]){ (char *)directory, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return 0;
    uint64_t bytes = 0;
    for (const FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk))
        if (entry->fts_info == FTS_F)
            bytes += (uint64_t)entry->fts_statp->st_size;
    fts_close(walk);
    return bytes;
}

/* The `tick` of a download. skopeo prints no progress when its output is a pipe, so progress is
 * measured by what has reached the disk. */
static bool report_download(void *context)
{
    struct fetch *fetch = context;
    uint64_t bytes = sum_file_sizes(fetch->directory);
    bool has_advanced = bytes != fetch->downloaded_bytes;
    fetch->downloaded_bytes = bytes;
    hutch__call_progress(fetch->call, fetch->step, bytes);
    return has_advanced;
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
    AUTO_FETCH(fetch);
    HUTCH_TRY(fetch_init(&fetch, call, reference, err));
    const char *tls_flag = fetch.allows_plain_http ? "--tls-verify=false" : NULL;
    const char *const argv[] = { "skopeo", "inspect", "--raw", fetch.source, tls_flag, NULL };
    HUTCH_AUTO_BUF struct hutch__buf manifest = { 0 };
    struct hutch__shim_job job = {
        .process = { .name = "skopeo inspect",
                     .argv = argv,
                     .timeout_ms = call->timeout_ms,
                     .cancel = call->cancel,
                     .output = &manifest,
                     .tick = report_waiting,
                     .context = &fetch },
        .directory = "/",
    };
    HUTCH_TRY(begin_step(&fetch, "looking up", err));
    int r = hutch__shim_run(call, &job, err);
    if (r < 0)
        return hutch__error_add_remedy(err, r,
                                       "check the name, the network and `skopeo login`, or use the "
                                       "image 'host', which needs no download");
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

/* Copies the image to the OCI layout "layout" in the fetch's directory. */
static int download(struct fetch *fetch, hutch_error **err)
{
    const struct hutch__call *call = fetch->call;
    struct hutch__platform platform = hutch__platform_of_spec(call->spec);
    const char *tls_flag = fetch->allows_plain_http ? "--src-tls-verify=false" : NULL;
    /* clang-format off */
    const char *const argv[] = {
        "skopeo", "--tmpdir", ".",
        "--override-arch", platform.arch, "--override-variant", platform.variant,
        "copy", "--quiet", "--remove-signatures",
        fetch->source, "oci:layout:image", tls_flag, NULL,
    };
    /* clang-format on */
    struct hutch__shim_job job = {
        .process = { .name = "skopeo copy",
                     .argv = argv,
                     .timeout_ms = call->timeout_ms * STALL_TIMEOUT_FACTOR,
                     .cancel = call->cancel,
                     .tick = report_download,
                     .context = fetch },
        .directory = fetch->directory,
    };
    HUTCH_TRY(begin_step(fetch, "fetching", err));
    int r = hutch__shim_run(call, &job, err);
    if (r < 0)
        return hutch__error_add_remedy(
            err, r, "check the tag, and that the image is whole at its source, and try again");
    report_download(fetch);
    return 0;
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
    HUTCH_AUTO_FREE char *path =
        hutch__text_format("%s/layout/blobs/sha256/%s", fetch->directory, digits);
    return path ? hutch__json_load(path, out, err) : hutch__fail_memory(err);
}

/* Builds the content of image.json from the downloaded layout. */
static int make_document(const struct fetch *fetch, json_t **out, hutch_error **err)
{
    json_auto_t *index = NULL;
    json_auto_t *manifest = NULL;
    json_auto_t *config = NULL;
    HUTCH_AUTO_FREE char *index_path = hutch__text_format("%s/layout/index.json", fetch->directory);
    if (!index_path)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__json_load(index_path, &index, err));
    const json_t *manifest_descriptor = json_array_get(json_object_get(index, "manifests"), 0);
    HUTCH_TRY(load_blob(fetch, manifest_descriptor, &manifest, err));
    const json_t *config_descriptor = json_object_get(manifest, "config");
    HUTCH_TRY(load_blob(fetch, config_descriptor, &config, err));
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

/* Unpacks the layout's image to "image/rootfs" in the fetch's directory. */
static int unpack(struct fetch *fetch, hutch_error **err)
{
    const struct hutch__call *call = fetch->call;
    /* A sandbox with only one id has no other user to whom umoci could give files. */
    struct hutch__identity identity = hutch__identity_current();
    bool has_one_id;
    HUTCH_TRY(hutch__identity_has_one_id(&identity, &has_one_id, err));
    const char *rootless_flag = has_one_id ? "--rootless" : "--rootless=false";
    const char *const argv[] = {
        "umoci", "raw", "unpack", "--image", "layout:image", rootless_flag, "image/rootfs", NULL,
    };
    struct hutch__shim_job job = {
        .process = { .name = "umoci unpack",
                     .argv = argv,
                     .timeout_ms = call->timeout_ms * UNPACK_TIMEOUT_FACTOR,
                     .cancel = call->cancel,
                     .tick = report_waiting,
                     .context = fetch },
        .directory = fetch->directory,
        .as_root = !has_one_id,
    };
    HUTCH_TRY(begin_step(fetch, "unpacking", err));
    int r = hutch__shim_run(call, &job, err);
    if (r < 0)
        return hutch__error_add_remedy(
            err, r, "check the free disk space, and that the image's layers are whole");
    return 0;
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
    AUTO_FETCH(fetch);
    HUTCH_TRY(fetch_init(&fetch, call, reference, err));
    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    fetch.directory = scratch.path.text;

    json_auto_t *document = NULL;
    HUTCH_TRY(download(&fetch, err));
    HUTCH_TRY(make_document(&fetch, &document, err));
    HUTCH_TRY(hutch__platform_check_image_matches(call->spec, document, err));
    snprintf(digest->text, sizeof(digest->text), "%s",
             hutch__image_directory_name(hutch__json_string(document, "digest")));
    return unpack_unless_cached(&fetch, document, digest, err);
}
