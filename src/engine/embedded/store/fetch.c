#include "engine/embedded/store/fetch.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/platform.h"
#include "engine/embedded/store/scratch.h"
#include "state/lock.h"

/* In ordinary deadlines: how long a download may stall, and an unpack may take. */
enum {
    STALL_PATIENCE = 4,
    UNPACK_PATIENCE = 120,
};

struct transfer {
    const struct hutch__call *call;
    const char *directory;
    struct hutch__path step;
    uint64_t bytes;
};

static struct hutch__path skopeo_source(const char *reference)
{
    bool has_transport =
        hutch__image_local_path(reference) || hutch__text_starts_with(reference, "docker://");
    return hutch__path("%s%s", has_transport ? "" : "docker://", reference);
}

/* As in Docker, a registry on this machine may speak plain HTTP. */
static bool is_on_loopback(const char *source)
{
    return hutch__text_matches(source,
                               "docker://(localhost|127(\\.[0-9]+){3}|\\[::1\\])(:[0-9]+)?/.*");
}

static int local_stamp(const char *start, struct hutch__hex *out, hutch_error **err)
{
    struct hutch__path path = hutch__path("%.*s", (int)strcspn(start, ":"), start);
    struct stat status;
    if (stat(path.text, &status) < 0 ||
        (S_ISDIR(status.st_mode) &&
         stat(hutch__path("%s/index.json", path.text).text, &status) < 0))
        return hutch__fail(err, HUTCH_EIMAGE, "there is no image at '%s' (%s); check the path",
                           path.text, strerror(errno));
    const int64_t identity[] = { (int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                                 status.st_ctim.tv_nsec };
    *out = hutch__sha256(identity, sizeof(identity));
    return 0;
}

static bool report_waiting(void *context)
{
    const struct transfer *transfer = context;
    hutch__call_progress(transfer->call, transfer->step.text, 0);
    return false;
}

int hutch__fetch_stamp(const struct hutch__call *call, const char *reference,
                       struct hutch__hex *out, hutch_error **err)
{
    if (hutch__image_local_path(reference))
        return local_stamp(hutch__image_local_path(reference), out, err);
    struct transfer transfer = { call, .step = hutch__path("looking up %s", reference) };
    struct hutch__path source = skopeo_source(reference);
    const char *argv[] = { "skopeo",
                           "inspect",
                           "--raw",
                           source.text,
                           is_on_loopback(source.text) ? "--tls-verify=false" : NULL,
                           NULL };
    HUTCH_AUTO_BUF struct hutch__buf manifest = { 0 };
    struct hutch__shim_job job = { { .name = "skopeo inspect",
                                     .argv = argv,
                                     .timeout_ms = call->timeout_ms,
                                     .cancel = call->cancel,
                                     .output = &manifest,
                                     .tick = report_waiting,
                                     .context = &transfer },
                                   .directory = "/" };
    report_waiting(&transfer);
    HUTCH_TRY(hutch__error_add_remedy(
        err, hutch__shim_run(call, &job, err),
        "check the name, the network and `skopeo login`, or use the image 'host', "
        "which needs no download"));
    *out = hutch__sha256(hutch__buf_text(&manifest), manifest.length);
    return 0;
}

/* skopeo prints no figures to a pipe, so progress is what has reached the disk. */
static bool report_download(void *context)
{
    struct transfer *transfer = context;
    uint64_t bytes = 0;
    FTS *walk =
        fts_open((char *[]){ (char *)transfer->directory, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        bytes += entry->fts_info == FTS_F ? (uint64_t)entry->fts_statp->st_size : 0;
    if (walk)
        fts_close(walk);
    bool advanced = bytes != transfer->bytes;
    transfer->bytes = bytes;
    hutch__call_progress(transfer->call, transfer->step.text, bytes);
    return advanced;
}

static int download(struct transfer *transfer, const char *reference, hutch_error **err)
{
    const struct hutch__call *call = transfer->call;
    struct hutch__path source = skopeo_source(reference);
    struct hutch__platform platform = hutch__platform_of(call->options);
    /* clang-format off */
    const char *argv[] = {
        "skopeo", "--tmpdir", ".",
        "--override-arch", platform.arch, "--override-variant", platform.variant,
        "copy", "--quiet", "--remove-signatures",
        source.text, "oci:layout:image",
        is_on_loopback(source.text) ? "--src-tls-verify=false" : NULL, NULL,
    };
    /* clang-format on */
    struct hutch__shim_job job = { { .name = "skopeo copy",
                                     .argv = argv,
                                     .timeout_ms = call->timeout_ms * STALL_PATIENCE,
                                     .cancel = call->cancel,
                                     .tick = report_download,
                                     .context = transfer },
                                   .directory = transfer->directory };
    transfer->step = hutch__path("fetching %s", reference);
    report_download(transfer);
    HUTCH_TRY(hutch__error_add_remedy(
        err, hutch__shim_run(call, &job, err),
        "check the tag, and that the image is whole at its source, and try again"));
    report_download(transfer);
    return 0;
}

static int load_blob(const char *directory, const json_t *descriptor, json_t **out,
                     hutch_error **err)
{
    const char *digest = hutch__json_string_or(descriptor, "digest", "");
    if (!hutch__text_matches(digest, "sha256:[0-9a-f]{64}"))
        return hutch__fail(err, HUTCH_EIMAGE, "it is not a container image with SHA-256 digests");
    return hutch__json_load(
        hutch__path("%s/layout/blobs/sha256/%s", directory, hutch__image_directory_name(digest))
            .text,
        out, err);
}

/* Gives the content of image.json. */
static int describe(const struct transfer *transfer, json_t **out, hutch_error **err)
{
    const char *directory = transfer->directory;
    json_auto_t *index = NULL;
    json_auto_t *manifest = NULL;
    json_auto_t *config = NULL;
    HUTCH_TRY(hutch__json_load(hutch__path("%s/layout/index.json", directory).text, &index, err));
    HUTCH_TRY(load_blob(directory, json_array_get(json_object_get(index, "manifests"), 0),
                        &manifest, err));
    const json_t *descriptor = json_object_get(manifest, "config");
    HUTCH_TRY(load_blob(directory, descriptor, &config, err));
    *out = json_pack("{ss sI ss sO* ss* ss* ss*}", "digest",
                     hutch__json_string(descriptor, "digest"), "size", (json_int_t)transfer->bytes,
                     "pulledAt", hutch__timestamp_now().text, "config",
                     json_object_get(config, "config"), "os", hutch__json_string(config, "os"),
                     "architecture", hutch__json_string(config, "architecture"), "variant",
                     hutch__json_string(config, "variant"));
    return *out ? hutch__platform_check_image(transfer->call, *out, false, err)
                : hutch__fail_memory(err);
}

static int unpack(struct transfer *transfer, const json_t *document, hutch_error **err)
{
    const struct hutch__call *call = transfer->call;
    struct hutch__path draft = hutch__path("%s/image", transfer->directory);
    HUTCH_TRY(hutch__directory_make(draft.text, 0700, err));
    struct hutch__ids ids;
    hutch__ids_read(&ids);
    /* With one id there is nobody else to give files to. */
    bool one_id = ids.rootless && !ids.subordinate;
    const char *argv[] = { "umoci",        "raw",
                           "unpack",       "--image",
                           "layout:image", one_id ? "--rootless" : "--rootless=false",
                           "image/rootfs", NULL };
    struct hutch__shim_job job = { { .name = "umoci unpack",
                                     .argv = argv,
                                     .timeout_ms = call->timeout_ms * UNPACK_PATIENCE,
                                     .cancel = call->cancel,
                                     .tick = report_waiting,
                                     .context = transfer },
                                   .directory = transfer->directory,
                                   .as_root = !one_id };
    report_waiting(transfer);
    HUTCH_TRY(hutch__error_add_remedy(
        err, hutch__shim_run(call, &job, err),
        "check the free disk space, and that the image's layers are whole"));
    HUTCH_TRY(hutch__json_save(hutch__path("%s/image.json", draft.text).text, document, err));

    /* A cached tree is never checked again, so it must be on disk before it gets its name. */
    HUTCH_AUTO_CLOSE int fd = open(draft.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct hutch__path final = hutch__image_path(call, hutch__json_string(document, "digest"), "");
    HUTCH_TRY(hutch__directory_make_all(hutch__image_path(call, "", "").text, err));
    if (fd < 0 || syncfs(fd) < 0 || rename(draft.text, final.text) < 0)
        return hutch__fail_errno(err, "cannot store '%s'", final.text);
    return 0;
}

int hutch__fetch(const struct hutch__call *call, const char *reference, struct hutch__hex *digest,
                 hutch_error **err)
{
    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    struct transfer transfer = { call, .directory = scratch.path.text };
    json_auto_t *document = NULL;
    HUTCH_TRY(download(&transfer, reference, err));
    HUTCH_TRY(describe(&transfer, &document, err));
    snprintf(digest->text, sizeof(digest->text), "%s",
             hutch__image_directory_name(hutch__json_string(document, "digest")));

    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, hutch__path("_unpack-%s", digest->text).text, err));
    if (access(hutch__image_path(call, digest->text, "").text, F_OK) == 0)
        return 0;
    transfer.step = hutch__path("unpacking %s", reference);
    return unpack(&transfer, document, err);
}
