#include "engine/embedded/build/bases.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "config/config.h"
#include "config/values.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/images.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/platform.h"
#include "engine/pull_failure.h"
#include "state/lock.h"

/* An image is handed over as a directory in the format of skopeo's transport "dir", with Docker's
 * media types, since buildah would drop SHELL and ONBUILD from an OCI image. */
#define IMPORT_DIRECTORY "import"
#define LAYER_FILE "layer.tar"
#define DOCKER_TYPE "application/vnd.docker."
#define EPOCH "1970-01-01T00:00:00Z"

struct blob {
    struct hutch__hex digest;
    json_int_t size;
};

static int run_in(const struct hutch__call *call, const char *directory, const char *const *argv,
                  struct hutch__buf *output, hutch_error **err)
{
    struct hutch__shim_job job = {
        .process = { .name = argv[0],
                     .argv = argv,
                     /* This keeps TAR_OPTIONS away. */
                     .env = (const char *[]){ NULL },
                     .timeout_ms = call->timeout_ms * HUTCH_SLOW_STEP_FACTOR,
                     .cancel = call->cancel,
                     .output = output },
        .directory = directory,
        .as_root = true,
    };
    return hutch__pull_failure_add_local_remedy(err, hutch__shim_run(call, &job, err));
}

static int pack_tree(const struct hutch__call *call, const char *digest, const char *directory,
                     hutch_error **err)
{
    struct hutch__path tree = hutch__image_path(call, digest, "rootfs");
    /* clang-format off */
    const char *const argv[] = {
        "tar", "--create", "--file", LAYER_FILE, "--numeric-owner", "--no-unquote",
        "--xattrs", "--xattrs-include=security.capability", "--xattrs-include=user.*",
        "--directory", tree.text, ".", NULL,
    };
    /* clang-format on */
    return run_in(call, directory, argv, NULL, err);
}

/* The store keeps no layers, so the image's whole tree becomes one. */
static int write_layer(const struct hutch__call *call, const char *digest, const char *directory,
                       struct blob *out, hutch_error **err)
{
    HUTCH_TRY(pack_tree(call, digest, directory, err));
    HUTCH_AUTO_BUF struct hutch__buf sum = { 0 };
    HUTCH_TRY(
        run_in(call, directory, (const char *[]){ "sha256sum", LAYER_FILE, NULL }, &sum, err));
    snprintf(out->digest.text, sizeof(out->digest.text), "%.64s", hutch__buf_text(&sum));
    HUTCH_AUTO_CLOSE int fd = open(directory, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstatat(fd, LAYER_FILE, &status, 0) < 0 ||
        renameat(fd, LAYER_FILE, fd, out->digest.text) < 0)
        return hutch__fail_errno(err, "cannot rename '%s/" LAYER_FILE "'", directory);
    out->size = status.st_size;
    return 0;
}

/* buildah's cache tells images apart by their layers and their history. Two images may have the
 * same files, so the history holds the digest. */
static int write_config(const json_t *image, const struct blob *layer, const char *directory,
                        struct blob *out, hutch_error **err)
{
    struct hutch__platform platform = hutch__platform_of_image(image);
    json_auto_t *empty = json_object();
    json_t *settings = json_object_get(image, "config");
    /* clang-format off */
    json_auto_t *config = json_pack(
        "{ss ss ss ss sO s{ss s[s+]} s[{ss ss+}]}",
        "created", EPOCH,
        "os", platform.os,
        "architecture", platform.arch,
        "variant", platform.variant,
        "config", json_is_object(settings) ? settings : empty,
        "rootfs", "type", "layers", "diff_ids", "sha256:", layer->digest.text,
        "history", "created", EPOCH, "created_by", "image ", hutch__json_string(image, "digest"));
    /* clang-format on */
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(hutch__json_dump(config, &text, err));
    size_t length = strlen(text);
    *out = (struct blob){ .digest = hutch__sha256(text, length), .size = (json_int_t)length };
    return hutch__file_write(hutch__path("%s/%s", directory, out->digest.text).text, text, length,
                             0600, err);
}

static int write_manifest(const struct blob *config, const struct blob *layer,
                          const char *directory, hutch_error **err)
{
    /* clang-format off */
    json_auto_t *manifest = json_pack(
        "{si ss s{ss sI ss+} s[{ss sI ss+}]}",
        "schemaVersion", 2,
        "mediaType", DOCKER_TYPE "distribution.manifest.v2+json",
        "config", "mediaType", DOCKER_TYPE "container.image.v1+json",
                  "size", config->size, "digest", "sha256:", config->digest.text,
        "layers", "mediaType", DOCKER_TYPE "image.rootfs.diff.tar",
                  "size", layer->size, "digest", "sha256:", layer->digest.text);
    /* clang-format on */
    return hutch__json_save(hutch__path("%s/manifest.json", directory).text, manifest, err);
}

static int import(struct hutch__builder *builder, const json_t *image, const char *digits,
                  hutch_error **err)
{
    const struct hutch__call *call = builder->call;
    HUTCH_AUTO_FREE char *directory =
        hutch__text_format("%s/" IMPORT_DIRECTORY, builder->work.path.text);
    if (!directory)
        return hutch__fail_memory(err);
    struct blob layer;
    struct blob config;
    HUTCH_TRY(hutch__directory_make(directory, 0700, err));
    HUTCH_TRY(write_layer(call, digits, directory, &layer, err));
    HUTCH_TRY(write_config(image, &layer, directory, &config, err));
    HUTCH_TRY(write_manifest(&config, &layer, directory, err));
    HUTCH_TRY(hutch__buildah_call(
        builder, NULL, err, "pull --quiet --signature-policy=policy.json dir:" IMPORT_DIRECTORY));
    HUTCH_TRY(hutch__buildah_call(builder, NULL, err, "tag %s " HUTCH_BUILDER_TAG_FORMAT,
                                  config.digest.text, digits));
    return hutch__scratch_delete(call, directory, err);
}

static int import_unless_present(struct hutch__builder *builder, const char *reference,
                                 const json_t *image, const char *digits, hutch_error **err)
{
    char lock_name[sizeof("_import-") + sizeof(struct hutch__hex)];
    snprintf(lock_name, sizeof(lock_name), "_import-%s", digits);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(builder->call, &lock, lock_name, err));
    int r = hutch__buildah_call(builder, NULL, err,
                                "inspect --type=image " HUTCH_BUILDER_TAG_FORMAT, digits);
    if (r != HUTCH_EENGINE_FAILED)
        return r;
    hutch__error_clear(err);
    HUTCH_AUTO_FREE char *step = hutch__text_format("copying %s to the builder", reference);
    if (!step)
        return hutch__fail_memory(err);
    hutch__call_progress(builder->call, step, 0);
    return import(builder, image, digits, err);
}

/* Makes the spec of a sandbox that would run the image. A relative path starts at the context. */
static int make_spec(const struct hutch__spec *build_spec, const char *context,
                     const struct hutch__dockerfile_source *source, struct hutch__spec **out,
                     hutch_error **err)
{
    if (!source->reference)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "in an image's name hutch expands only $NAME, ${NAME}, ${NAME:-WORD} "
                           "and ${NAME:+WORD}");
    if (strcmp(source->reference, HUTCH_HOST_IMAGE) == 0)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "'host' is made from this machine, so a build cannot use it");
    const char *path = hutch__image_local_path(source->reference);
    HUTCH_AUTO_FREE char *reference =
        path && *path != '/' ? hutch__text_format("%.*s%s/%s", (int)(path - source->reference),
                                                  source->reference, context, path)
                             : strdup(source->reference);
    if (!reference)
        return hutch__fail_memory(err);

    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(hutch_config_new(&config, err));
    HUTCH_TRY(hutch_config_set(config, "image", reference, err));
    bool has_platform = source->platform && *source->platform;
    if (has_platform)
        HUTCH_TRY(hutch_config_set(config, "platform", source->platform, err));
    HUTCH_TRY(hutch__spec_new(config, out, err));
    if (!has_platform)
        (*out)->platform = build_spec->platform;
    return 0;
}

static int hold_image(const struct hutch__call *call, const char *context,
                      const struct hutch__dockerfile_source *source, struct hutch__image *out,
                      hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_TRY(make_spec(call->spec, context, source, &spec, err));
    struct hutch__call image_call = *call;
    image_call.spec = spec;
    return hutch__images_hold(&image_call, spec->image.reference, out, err);
}

/* Appends the storage's name for the image. */
static int provide(struct hutch__builder *builder, const char *context,
                   const struct hutch__dockerfile_source *source, struct hutch__buf *out,
                   hutch_error **err)
{
    HUTCH_AUTO_IMAGE(image);
    HUTCH_TRY(hold_image(builder->call, context, source, &image, err));
    const char *digits =
        hutch__image_directory_name(hutch__json_string_or(image.document, "digest", ""));
    HUTCH_TRY(import_unless_present(builder, source->reference, image.document, digits, err));
    hutch__buf_printf(out, HUTCH_BUILDER_TAG_FORMAT, digits);
    return 0;
}

int hutch__bases_provide(struct hutch__builder *builder, const struct hutch__build_plan *plan,
                         struct hutch__buf *out, hutch_error **err)
{
    const struct hutch__dockerfile *dockerfile = &plan->dockerfile;
    size_t copied = 0;
    for (size_t i = 0; i < dockerfile->images.count; i++) {
        const struct hutch__dockerfile_source *source = &dockerfile->images.items[i];
        hutch__buf_append(out, dockerfile->text.data + copied, source->start - copied);
        copied = source->end;
        int r = provide(builder, plan->request->directory, source, out, err);
        if (r < 0)
            return r == HUTCH_ECANCELLED ? r : hutch__wrap(err, r, "line %zu", source->line);
    }
    hutch__buf_append(out, dockerfile->text.data + copied, dockerfile->text.length - copied);
    return out->failed ? hutch__fail_memory(err) : 0;
}
