#include "engine/embedded/build/build.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/build/bases.h"
#include "engine/embedded/build/cache.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/net/resolver.h"
#include "engine/embedded/run/oci_runner.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/fetch.h"
#include "engine/embedded/store/images.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/platform.h"
#include "engine/embedded/store/skopeo.h"
#include "engine/program/build.h"

/* These files are in the builder's work directory, which is also buildah's working directory. */
#define DOCKERFILE HUTCH_BUILDER_WORK "/Dockerfile"
#define IGNORE_FILE "dockerignore"
#define ID_FILE "image-id"

/* In its own format buildah ignores SHELL. The network "host" is the enclosure's. */
#define BUILD_COMMAND                                                                              \
    "build --format=docker --pull-never --signature-policy=policy.json --isolation=oci "           \
    "--network=host --http-proxy=false --identity-label=false --force-rm --file=" DOCKERFILE

enum {
    IGNORE_FILE_MAX_BYTES = 1 << 20,
    ID_FILE_MAX_BYTES = 128,
    DIGEST_DIGITS = 64,
    OPEN_FILES_MAX = 1 << 20,
};

/* ---- Checks ---- */

static int find_runtime(const struct hutch__call *call, struct hutch__path *out, hutch_error **err)
{
    if (call->spec->runtime)
        return hutch__oci_runtime_find(call, out, err);
    if (hutch__path_find_program("runc", out) || hutch__path_find_program("crun", out))
        return 0;
    return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                       "buildah needs runc or crun; install the package of either name");
}

static int check_programs(const struct hutch__call *call, hutch_error **err)
{
    struct hutch__path program;
    if (!hutch__path_find_program("buildah", &program))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "'buildah' is not installed; install the package of that name");
    return find_runtime(call, &program, err);
}

int hutch__embedded_build_check(const struct hutch__call *call, hutch_error **err)
{
    HUTCH_TRY(check_programs(call, err));
    struct hutch__identity identity = hutch__identity_current();
    bool has_one_id;
    HUTCH_TRY(hutch__identity_has_one_id(&identity, &has_one_id, err));
    if (has_one_id)
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "a build needs more than one user id; install newuidmap, and add your "
                           "account to /etc/subuid and /etc/subgid");
    return hutch__shim_check_user_namespace(call, err);
}

static int check_call(const struct hutch__call *call, hutch_error **err)
{
    HUTCH_TRY(hutch__embedded_build_check(call, err));
    HUTCH_TRY(hutch__platform_check(call, err));
    HUTCH_TRY(hutch__network_check(call, &call->spec->network, err));
    return hutch__resolver_check(call, &call->spec->network, err);
}

/* A buildah without heredocs would run their lines as instructions. Its version does not tell,
 * since distributions have built newer ones without them, so it is given one to try. */
static int check_heredocs(struct hutch__builder *builder, size_t line, hutch_error **err)
{
    static const char probe[] = "FROM scratch\nCOPY <<END /file\nEND\n";
    HUTCH_TRY(hutch__builder_write_file(builder, "Dockerfile", probe, strlen(probe), err));
    HUTCH_AUTO(hutch_error) error = NULL;
    if (hutch__buildah_call(builder, NULL, &error, BUILD_COMMAND " --layers run") == 0)
        return 0;
    if (!strstr(hutch_error_message(error), "END"))
        return hutch__error_copy(err, error);
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "line %zu of the Dockerfile has a heredoc, which the installed buildah "
                       "does not support; install a newer buildah, or COPY the text from a file",
                       line);
}

/* ---- Running the Dockerfile ---- */

/* As in Docker, "FILE.dockerignore" beside the Dockerfile comes before the context's own list, and
 * .containerignore does not count. */
static int copy_ignore_file(const struct hutch__builder *builder,
                            const struct hutch__build_request *request, hutch_error **err)
{
    HUTCH_AUTO_FREE char *own = hutch__text_format("%s.dockerignore", request->file);
    HUTCH_AUTO_FREE char *usual = hutch__text_format("%s/.dockerignore", request->directory);
    if (!own || !usual)
        return hutch__fail_memory(err);
    const char *path = access(own, F_OK) == 0 ? own : usual;
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    if (access(path, F_OK) == 0)
        HUTCH_TRY(hutch__file_read(path, IGNORE_FILE_MAX_BYTES, &content, err));
    if (hutch__text_starts_with(hutch__buf_text(&content), HUTCH_BOM))
        hutch__buf_consume(&content, strlen(HUTCH_BOM));
    /* With an empty list, buildah would look for the usual files again. */
    hutch__buf_printf(&content, "\n.hutch-ignores-nothing\n");
    if (content.failed)
        return hutch__fail_memory(err);
    return hutch__builder_write_file(builder, IGNORE_FILE, content.data, content.length, err);
}

static void add_runtime_flags(const char *runtime, struct hutch__words *words)
{
    hutch__words_add(words, "--runtime=%s", runtime);
    if (hutch__text_ends_with(runtime, "/crun"))
        hutch__words_add(words, "--runtime-flag=cgroup-manager=disabled");
    /* A step would otherwise get 1024 open files, which are too few for many build tools. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        unsigned count = (unsigned)HUTCH_MIN(files.rlim_max, OPEN_FILES_MAX);
        hutch__words_add(words, "--ulimit=nofile=%u:%u", count, count);
    }
}

static int run_dockerfile(struct hutch__builder *builder, const struct hutch__build_plan *plan,
                          hutch_error **err)
{
    const struct hutch__spec *spec = builder->call->spec;
    HUTCH_AUTO_WORDS(words);
    HUTCH_AUTO_WORDS(variables);
    hutch__words_split(&words,
                       BUILD_COMMAND " --layers --ignorefile=" IGNORE_FILE " --iidfile=" ID_FILE);
    struct hutch__path runtime;
    HUTCH_TRY(find_runtime(builder->call, &runtime, err));
    add_runtime_flags(runtime.text, &words);
    if (spec->platform.arch) {
        struct hutch__platform platform = hutch__platform_of_spec(spec);
        hutch__words_add(&words, "--platform=%s/%s%s%s", platform.os, platform.arch,
                         *platform.variant ? "/" : "", platform.variant);
    }
    hutch__build_add_common_flags(plan, &words);
    /* buildah itself uses a proxy only for `ADD URL`, which is in the build's network. */
    HUTCH_TRY(hutch__build_add_arguments(plan, true, &words, &variables, err));
    hutch__words_add(&words, HUTCH_BUILDER_CONTEXT);

    HUTCH_AUTO_BUF struct hutch__buf tail = { 0 };
    const struct hutch__buildah_job job = { .process = hutch__build_process(plan, &tail),
                                            .words = &words,
                                            .variables = &variables,
                                            .context = plan->request->directory,
                                            .runtime = runtime.text,
                                            .has_network = true };
    return hutch__build_explain_failure(hutch__buildah_run(builder, &job, err), &tail, NULL, err);
}

/* ---- Storing the result ---- */

static int read_image_id(const struct hutch__builder *builder, struct hutch__hex *out,
                         hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf id = { 0 };
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s/" ID_FILE, builder->work.path.text);
    if (!path)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__file_read(path, ID_FILE_MAX_BYTES, &id, err));
    snprintf(out->text, sizeof(out->text), "%s", hutch__image_directory_name(hutch__buf_text(&id)));
    if (!hutch__text_consists_of(out->text, HUTCH_HEX_DIGITS, DIGEST_DIGITS, DIGEST_DIGITS))
        return hutch__fail(err, HUTCH_EIMAGE, "buildah did not give the id of its image");
    return 0;
}

static int unpack(struct hutch__builder *builder, const char *reference,
                  const struct hutch__hex *id, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf printed = { 0 };
    HUTCH_TRY(hutch__buildah_call(builder, &printed, err,
                                  "inspect --type=image --format={{.Config}} %s", id->text));
    json_auto_t *config = NULL;
    HUTCH_TRY(hutch__json_parse_object(hutch__buf_text(&printed), printed.length, &config, err));
    HUTCH_TRY(hutch__buildah_call(builder, NULL, err,
                                  "push --quiet --signature-policy=policy.json "
                                  "--disable-compression --format=oci %s "
                                  "oci:" HUTCH_DOWNLOADED_LAYOUT HUTCH_LAYOUT_TAG,
                                  id->text));
    return hutch__fetch_built_image(builder->call, reference, builder->work.path.text, id, config,
                                    err);
}

/* buildah's id becomes the image's digest, so a result that the store has is not unpacked again. */
static int store_result(struct hutch__builder *builder, const char *reference,
                        struct hutch__image *out, hutch_error **err)
{
    const struct hutch__call *call = builder->call;
    struct hutch__hex id;
    HUTCH_TRY(read_image_id(builder, &id, err));
    HUTCH_TRY(hutch__buildah_call(builder, NULL, err, "tag %s " HUTCH_BUILDER_TAG_FORMAT, id.text,
                                  id.text));
    HUTCH_TRY(hutch__images_hold_if_cached(call, id.text, out, err));
    /* This is repeated if someone removed the image before it could be locked here. */
    while (!out->document) {
        HUTCH_TRY(unpack(builder, reference, &id, err));
        HUTCH_TRY(hutch__images_hold_if_cached(call, id.text, out, err));
    }
    return hutch__images_name_built(call, reference, out, err);
}

static int build(struct hutch__builder *builder, const struct hutch__build_plan *plan,
                 struct hutch__image *out, hutch_error **err)
{
    if (plan->dockerfile.heredoc_line)
        HUTCH_TRY(check_heredocs(builder, plan->dockerfile.heredoc_line, err));
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__bases_provide(builder, plan, &text, err));
    HUTCH_TRY(hutch__builder_write_file(builder, "Dockerfile", text.data, text.length, err));
    HUTCH_TRY(copy_ignore_file(builder, plan->request, err));
    HUTCH_TRY(run_dockerfile(builder, plan, err));
    return store_result(builder, plan->request->reference, out, err);
}

static int hold_builder_and_build(const struct hutch__call *call,
                                  const struct hutch__build_plan *plan, struct hutch__image *out,
                                  hutch_error **err)
{
    HUTCH_AUTO_BUILDER(builder);
    HUTCH_TRY(hutch__builder_open(&builder, call, err));
    int r = build(&builder, plan, out, err);
    hutch__build_cache_tidy(&builder);
    return r == HUTCH_EENGINE_FAILED
               ? hutch__fail(err, HUTCH_EIMAGE, "%s", hutch_error_message(err ? *err : NULL))
               : r;
}

int hutch__embedded_build(const struct hutch__call *call,
                          const struct hutch__build_request *request, hutch_error **err)
{
    HUTCH_AUTO_BUILD_PLAN(plan);
    HUTCH_TRY(hutch__build_plan_make(&plan, call, request, err));
    HUTCH_TRY(check_call(call, err));
    hutch__scratch_sweep(call);
    HUTCH_AUTO_IMAGE(image);
    HUTCH_TRY(hold_builder_and_build(call, &plan, &image, err));
    /* The callback is the caller's code, and may want to remove the image, so unlock it first. */
    hutch__close(&image.lock);
    if (!request->options->on_image)
        return 0;
    return hutch__images_report(request->reference, image.document, request->options->on_image,
                                request->options->user_data, err);
}
