#include "engine/build_plan.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/pattern.h"
#include "base/text.h"
#include "config/options.h"
#include "config/values.h"

#ifdef __aarch64__
#define NATIVE_ARCH "arm64"
#else
#define NATIVE_ARCH "amd64"
#endif

enum {
    DOCKERFILE_MAX_BYTES = 1 << 20,
    ARGUMENTS_MAX = 1024,
    NAME_MAX_BYTES = 255,
    DIGEST_DIGITS = 64,
    TAIL_LINES_MAX = 20,
};

/* ---- Checks ---- */

#define NAME_PART "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"

static int check_name(const char *name, hutch_error **err)
{
    /* This is Docker's grammar, without a digest. */
    static struct hutch__pattern grammar = {
        .source = "([a-z0-9]([a-z0-9.-]*[a-z0-9])?:[0-9]+/)?" NAME_PART "(/" NAME_PART ")*"
                  "(:[A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?"
    };
    bool is_valid = false;
    if (strlen(name) <= NAME_MAX_BYTES)
        HUTCH_TRY(hutch__pattern_match(&grammar, name, &is_valid, err));
    if (!is_valid)
        return hutch__fail(err, HUTCH_EINVALID,
                           "that is not a valid name; give NAME or NAME:TAG, such as org/task:1, "
                           "with NAME in lower case and at most %d bytes in all",
                           NAME_MAX_BYTES);
    if (hutch__text_is_one_of(name, HUTCH_HOST_IMAGE, "scratch", NULL) ||
        hutch__image_local_path(name) || hutch__text_starts_with(name, "sha256:") ||
        hutch__text_consists_of(name, HUTCH_HEX_DIGITS, DIGEST_DIGITS, DIGEST_DIGITS))
        return hutch__fail(err, HUTCH_EINVALID,
                           "that name has another meaning as an image; choose another");
    return 0;
}

static int check_directory(const char *path, hutch_error **err)
{
    struct stat status;
    if (stat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return hutch__fail(err, HUTCH_ENOT_FOUND, "there is no directory '%s'", path);
    if (access(path, R_OK) < 0 || stat(path, &status) < 0)
        return hutch__fail_errno(err, "cannot read the directory '%s'", path);
    if (!S_ISDIR(status.st_mode))
        return hutch__fail(err, HUTCH_EINVALID,
                           "'%s' is not a directory; give the one that holds the build's files",
                           path);
    return 0;
}

int hutch__build_refuse_options(const struct hutch__call *call, const char *const *keys,
                                hutch_error **err)
{
    for (; *keys; keys++) {
        const struct hutch__option *option;
        const char *text;
        HUTCH_TRY(hutch__option_find(*keys, &option, err));
        if (hutch__option_is_set(option, call->spec, &text))
            return hutch__engine_refuse(call, err, *keys,
                                        "its builder does not apply it; leave it out of the build, "
                                        "and give it to the sandbox");
    }
    return 0;
}

/* ---- Reading the request ---- */

/* If a name is repeated, its last value counts. */
static int read_arguments(const char *const *list, json_t *out, hutch_error **err)
{
    for (size_t i = 0; list && list[i]; i++) {
        if (i == ARGUMENTS_MAX)
            return hutch__fail(err, HUTCH_ELIMIT, "a build takes at most %d arguments",
                               ARGUMENTS_MAX);
        const char *equals = strchr(list[i], '=');
        if (!equals)
            return hutch__fail(err, HUTCH_EINVALID, "a build argument must be NAME=VALUE");
        size_t name_length = (size_t)(equals - list[i]);
        int r = hutch__env_check(list[i], name_length, strlen(equals + 1), err);
        if (r < 0)
            return hutch__wrap(err, r, "bad build argument");
        if (json_object_setn_new_nocheck(out, list[i], name_length,
                                         json_string_nocheck(equals + 1)) < 0)
            return hutch__fail_memory(err);
    }
    return 0;
}

static json_t *predefined_arguments(const struct hutch__platform_spec *platform)
{
    const char *os = platform->os ? platform->os : "linux";
    const char *arch = platform->arch ? platform->arch : NATIVE_ARCH;
    const char *variant = platform->variant ? platform->variant : "";
    /* clang-format off */
    return json_pack("{ss ss ss ss ss ss ss++++}",
                     "BUILDOS", "linux",
                     "BUILDARCH", NATIVE_ARCH,
                     "BUILDPLATFORM", "linux/" NATIVE_ARCH,
                     "TARGETOS", os,
                     "TARGETARCH", arch,
                     "TARGETVARIANT", variant,
                     "TARGETPLATFORM", os, "/", arch, *variant ? "/" : "", variant);
    /* clang-format on */
}

static int read_file(const char *path, struct hutch__buf *out, hutch_error **err)
{
    struct stat status;
    int r = stat(path, &status);
    if (r < 0 && (errno == ENOENT || errno == ENOTDIR))
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "there is no Dockerfile at '%s'; give its path with --file", path);
    /* The builder reads it a second time, which a pipe would not allow. */
    if (r == 0 && !S_ISREG(status.st_mode))
        return hutch__fail(err, HUTCH_EINVALID, "the Dockerfile '%s' is not a regular file", path);
    return hutch__file_read(path, DOCKERFILE_MAX_BYTES, out, err);
}

static int read_dockerfile(struct hutch__build_plan *plan, const struct hutch__spec *spec,
                           hutch_error **err)
{
    const char *path = plan->request->file;
    HUTCH_AUTO_BUF struct hutch__buf bytes = { 0 };
    HUTCH_TRY(read_file(path, &bytes, err));
    json_auto_t *predefined = predefined_arguments(&spec->platform);
    if (!predefined)
        return hutch__fail_memory(err);
    const struct hutch__dockerfile_settings settings = { .arguments = plan->arguments,
                                                         .predefined = predefined,
                                                         .target = plan->request->options->target };
    int r = hutch__dockerfile_parse(hutch__buf_text(&bytes), bytes.length, &settings,
                                    &plan->dockerfile, err);
    if (r < 0)
        return hutch__wrap(err, r, "cannot use '%s'", path);
    for (size_t i = 0; i < plan->dockerfile.images.count; i++) {
        const struct hutch__dockerfile_source *image = &plan->dockerfile.images.items[i];
        if (image->reference && !*image->reference)
            return hutch__fail(err, HUTCH_EIMAGE,
                               "line %zu of '%s' names no image; if it uses a variable, declare "
                               "that with ARG before the first FROM, and give it a value",
                               image->line, path);
    }
    return 0;
}

int hutch__build_plan_make(struct hutch__build_plan *plan, const struct hutch__call *call,
                           const struct hutch__build_request *request, hutch_error **err)
{
    static const char *const restrictions[] = {
        "allowHosts", "secrets", "noDns", "cpus", "memory", "pidsLimit", "capDrop", NULL,
    };
    plan->request = request;
    plan->arguments = json_object();
    if (!plan->arguments)
        return hutch__fail_memory(err);
    HUTCH_TRY(check_name(request->reference, err));
    HUTCH_TRY(hutch__build_refuse_options(call, restrictions, err));
    HUTCH_TRY(read_arguments(request->options->build_args, plan->arguments, err));
    HUTCH_TRY(check_directory(request->directory, err));
    return read_dockerfile(plan, call->spec, err);
}

void hutch__build_plan_clear(struct hutch__build_plan *plan)
{
    json_decref(HUTCH_TAKE(plan->arguments));
    hutch__dockerfile_clear(&plan->dockerfile);
}

/* ---- Running the builder ---- */

static void drop_output(void *context, const void *data, size_t length)
{
    (void)context;
    (void)data;
    (void)length;
}

struct hutch__subprocess hutch__build_process(const struct hutch__build_plan *plan,
                                              struct hutch__buf *tail)
{
    const hutch_build_options *options = plan->request->options;
    return (struct hutch__subprocess){
        .name = "the builder",
        .timeout_ms = UINT64_MAX,
        .cancel = options->cancel,
        .cancel_signal = SIGTERM,
        .errors = tail,
        .on_output = options->on_output ? options->on_output : drop_output,
        .context = options->user_data,
    };
}

/* Leaves out the sequences that colour a terminal, such as "ESC [ 9 1 m". */
static void append_without_colours(struct hutch__buf *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\033' && text[i + 1] == '[')
            i += 2 + strspn(text + i + 2, HUTCH_DIGITS ";");
        else if (text[i])
            hutch__buf_append(out, &text[i], 1);
    }
}

/* A message is one line, so the last lines of the output are joined. */
static void join_last_lines(const struct hutch__buf *tail, struct hutch__buf *out)
{
    HUTCH_AUTO_BUF struct hutch__buf plain = { 0 };
    append_without_colours(&plain, hutch__buf_text(tail), tail->length);
    const char *lines[TAIL_LINES_MAX];
    size_t count = 0;
    for (char *rest = plain.data; rest;) {
        const char *line = strsep(&rest, "\r\n");
        line += strspn(line, " \t");
        if (*line)
            lines[count++ % TAIL_LINES_MAX] = line;
    }
    for (size_t i = count - HUTCH_MIN(count, TAIL_LINES_MAX); i < count; i++) {
        const char *line = lines[i % TAIL_LINES_MAX];
        hutch__buf_printf(out, "%s", out->length ? " | " : "");
        hutch__text_append_utf8(out, line, strlen(line));
    }
}

int hutch__build_explain_failure(int code, const struct hutch__buf *tail, const char *hint,
                                 hutch_error **err)
{
    if (code != HUTCH_EENGINE_FAILED || !err)
        return code == HUTCH_EENGINE_FAILED ? HUTCH_EIMAGE : code;
    HUTCH_AUTO_BUF struct hutch__buf lines = { 0 };
    join_last_lines(tail, &lines);
    if (!lines.length)
        return hutch__fail(err, HUTCH_EIMAGE, "%s", hutch_error_message(*err));
    return hutch__fail(err, HUTCH_EIMAGE, "%s%sthe builder's output ends with: %s",
                       hint ? hint : "", hint ? "; " : "", lines.data);
}
