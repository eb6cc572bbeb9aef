#include "engine/embedded/build/buildah.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/build/enclosure.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layout.h"
#include "engine/pull_failure.h"
#include "state/lock.h"

enum {
    LOCK_POLL_MS = 20,
    COMMAND_SIZE = 512,
};

/* A step has Docker's capabilities, without MKNOD, and without NET_RAW, which would get it past the
 * fence. buildah would otherwise set limits and sysctls that its user namespace may not allow. */
#define CONTAINERS_CONF                                                                            \
    "[containers]\n"                                                                               \
    "default_capabilities = ['AUDIT_WRITE', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', " \
    "'NET_BIND_SERVICE', 'SETFCAP', 'SETGID', 'SETPCAP', 'SETUID', 'SYS_CHROOT']\n"                \
    "default_sysctls = []\n"                                                                       \
    "default_ulimits = []\n"                                                                       \
    "label = false\n"                                                                              \
    "[engine]\n"                                                                                   \
    "cgroup_manager = 'cgroupfs'\n"                                                                \
    "helper_binaries_dir = ['" HUTCH_BUILDER_WORK "']\n"                                           \
    "[network]\n"                                                                                  \
    "network_backend = 'netavark'\n"                                                               \
    "network_config_dir = '" HUTCH_BUILDER_WORK "/run'\n"

/* The run root records what is mounted, and each call has mounts of its own. */
#define STORAGE_CONF                                                                               \
    "[storage]\n"                                                                                  \
    "driver = 'overlay'\n"                                                                         \
    "graphroot = '" HUTCH_BUILDER_STORAGE "/graph'\n"                                              \
    "rootless_storage_path = '" HUTCH_BUILDER_STORAGE "/graph'\n"                                  \
    "runroot = '" HUTCH_BUILDER_STAGE "/run'\n"

static const struct {
    const char *name;
    const char *content;
} settings[] = {
    { "containers.conf", CONTAINERS_CONF },
    { "storage.conf", STORAGE_CONF },
    { "empty.conf", "" },
    /* skopeo has already applied the user's policy to every image that buildah gets. */
    { "policy.json", "{\"default\":[{\"type\":\"insecureAcceptAnything\"}]}" },
};

struct hutch__path hutch__builder_path(const struct hutch__call *call, const char *file)
{
    return hutch__path("%s/embedded/builder/%s", call->home.text, file);
}

int hutch__builder_write_file(const struct hutch__builder *builder, const char *name,
                              const char *text, size_t length, hutch_error **err)
{
    return hutch__file_write(hutch__path("%s/%s", builder->work.path.text, name).text, text, length,
                             0600, err);
}

static int prepare_work_directory(struct hutch__builder *builder, hutch_error **err)
{
    if (builder->work.lock >= 0)
        return 0;
    HUTCH_TRY(hutch__scratch_make(&builder->work, builder->call, err));
    for (size_t i = 0; i < HUTCH_COUNT(settings); i++)
        HUTCH_TRY(hutch__builder_write_file(builder, settings[i].name, settings[i].content,
                                            strlen(settings[i].content), err));
    /* buildah insists on finding this program, but never runs it, since it makes no network. So it
     * need not be installed. */
    if (symlinkat("/proc/self/exe", builder->work.lock, "netavark") < 0 ||
        mkdirat(builder->work.lock, "run", 0700) < 0)
        return hutch__fail_errno(err, "cannot write to '%s'", builder->work.path.text);
    return 0;
}

int hutch__builder_open(struct hutch__builder *builder, const struct hutch__call *call,
                        hutch_error **err)
{
    builder->call = call;
    struct hutch__path directory = hutch__builder_path(call, "");
    for (;;) {
        HUTCH_TRY(hutch__layout_make_directory(call, "builder", err));
        builder->lock = open(directory.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (builder->lock >= 0 && hutch__lock_try(builder->lock, directory.text, LOCK_SH))
            break;
        if (errno != EWOULDBLOCK && errno != ENOENT)
            return hutch__fail_errno(err, "cannot open '%s'", directory.text);
        hutch__close(&builder->lock);
        HUTCH_TRY(hutch__cancel_sleep(call->cancel, LOCK_POLL_MS, err));
    }
    HUTCH_TRY(hutch__directory_make(hutch__builder_path(call, "tmp").text, 0700, err));
    return prepare_work_directory(builder, err);
}

bool hutch__builder_take_alone(struct hutch__builder *builder, const struct hutch__call *call)
{
    builder->call = call;
    struct hutch__path directory = hutch__builder_path(call, "");
    hutch__close(&builder->lock);
    builder->lock = open(directory.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return builder->lock >= 0 && hutch__lock_try(builder->lock, directory.text, LOCK_EX);
}

void hutch__builder_clear(struct hutch__builder *builder)
{
    hutch__scratch_clear(&builder->work);
    hutch__close(&builder->lock);
}

/* buildah gets few of the caller's variables, since many would change where it keeps its files. */
static void write_environment(struct hutch__words *out)
{
    static const char *const inherited[] = { "PATH", "SSL_CERT_FILE", "SSL_CERT_DIR" };
    for (size_t i = 0; i < HUTCH_COUNT(inherited); i++)
        if (getenv(inherited[i]))
            hutch__words_add(out, "%s=%s", inherited[i], getenv(inherited[i]));
    hutch__words_add(out, "HOME=" HUTCH_BUILDER_WORK);
    hutch__words_add(out, "XDG_RUNTIME_DIR=" HUTCH_BUILDER_WORK "/run");
    /* The directories of `RUN --mount=type=cache` are in here, so it has to last. */
    hutch__words_add(out, "TMPDIR=" HUTCH_BUILDER_STORAGE "/tmp");
    hutch__words_add(out, "CONTAINERS_CONF=" HUTCH_BUILDER_WORK "/containers.conf");
    hutch__words_add(out, "CONTAINERS_STORAGE_CONF=" HUTCH_BUILDER_WORK "/storage.conf");
    hutch__words_add(out, "CONTAINERS_REGISTRIES_CONF=" HUTCH_BUILDER_WORK "/empty.conf");
    /* These are what `buildah unshare` sets. They say that the user namespace has been made, and
     * with any id but 0 they keep buildah out of root's directories, such as /var/lib. */
    hutch__words_add(out, "_CONTAINERS_USERNS_CONFIGURED=done");
    hutch__words_add(out, "_CONTAINERS_ROOTLESS_UID=1");
}

int hutch__buildah_run(struct hutch__builder *builder, const struct hutch__buildah_job *job,
                       hutch_error **err)
{
    const struct hutch__call *call = builder->call;
    HUTCH_TRY(prepare_work_directory(builder, err));
    const char *work = builder->work.path.text;
    HUTCH_AUTO_ENCLOSURE(enclosure);
    HUTCH_TRY(hutch__enclosure_plan(&enclosure, call, work, job->has_network, err));
    hutch__words_add(&enclosure.steps, "storage=%s", hutch__builder_path(call, "").text);
    hutch__words_add(&enclosure.steps, "work=%s", work);
    hutch__words_add(&enclosure.steps, "context=%s", job->context ? job->context : work);
    struct hutch__path buildah;
    if (hutch__path_find_program("buildah", &buildah))
        hutch__words_add(&enclosure.steps, "program=%s", buildah.text);
    if (job->runtime)
        hutch__words_add(&enclosure.steps, "program=%s", job->runtime);

    HUTCH_AUTO_WORDS(words);
    hutch__words_split(&words, "buildah --default-mounts-file=" HUTCH_BUILDER_WORK "/empty.conf");
    hutch__words_extend(&words, job->words);
    HUTCH_AUTO_WORDS(variables);
    write_environment(&variables);
    if (job->variables)
        hutch__words_extend(&variables, job->variables);
    HUTCH_AUTO_FREE const char **argv = hutch__words_array(&words);
    HUTCH_AUTO_FREE const char **env = hutch__words_array(&variables);
    if (!argv || !env)
        return hutch__fail_memory(err);

    struct hutch__shim_job shim_job = {
        .process = job->process, .directory = "/", .as_root = true, .steps = &enclosure.steps
    };
    shim_job.process.argv = argv;
    shim_job.process.env = env;
    shim_job.process.fds = enclosure.fds;
    shim_job.process.fd_count = enclosure.fd_count;
    HUTCH_AUTO(hutch_error) error = NULL;
    if (hutch__shim_run(call, &shim_job, &error) == 0)
        return 0;
    return hutch__enclosure_explain(&enclosure, call, work, error, err);
}

int hutch__buildah_call(struct hutch__builder *builder, struct hutch__buf *output,
                        hutch_error **err, const char *format, ...)
{
    char command[COMMAND_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof(command), format, arguments);
    va_end(arguments);
    HUTCH_AUTO_WORDS(words);
    hutch__words_split(&words, command);
    HUTCH_AUTO_FREE char *name =
        hutch__text_format("buildah %.*s", (int)strcspn(command, " "), command);
    if (!name)
        return hutch__fail_memory(err);
    /* A command may have to wait while another build holds one of the storage's locks. */
    const struct hutch__buildah_job job = {
        .process = { .name = name,
                     .timeout_ms = builder->call->timeout_ms * HUTCH_SLOW_STEP_FACTOR,
                     .cancel = builder->call->cancel,
                     .cancel_signal = SIGTERM,
                     .output = output },
        .words = &words,
    };
    return hutch__pull_failure_add_local_remedy(err, hutch__buildah_run(builder, &job, err));
}
