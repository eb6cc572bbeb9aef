#include "engine/embedded/run/oci_runner.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/liveness.h"
#include "engine/embedded/run/cgroup_steps.h"
#include "engine/embedded/run/oci_config.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/scratch.h"

/* These lie in the container's directory. */
#define CONFIG_FILE "config.json"
#define STATE_DIRECTORY "runtime"
/* runc writes this file and then renames it. If the file is left behind, the next start fails. */
#define TEMPORARY_PID_FILE ".pid"

/* The name by which a runtime knows the container with this id. */
#define RUNTIME_ID_FORMAT "hutch-%s"

enum {
    PID_FILE_MAX_BYTES = 32,
    EXIT_WAIT_MS = 100,
};

/* The settings that must be the same in every call of the runtime for one boot. They are saved in
 * launch.json. */
struct runtime {
    const char *path;
    const char *container_id;
    bool uses_systemd;
};

int hutch__oci_runtime_find(const struct hutch__call *call, struct hutch__path *out,
                            hutch_error **err)
{
    if (hutch__path_find_program(call->spec->runtime, out))
        return 0;
    return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                       "the OCI runtime '%s' was not found; install it, or leave the option "
                       "'runtime' out",
                       call->spec->runtime);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Runs `RUNTIME [global options] VERB OPTIONS... ID`. `job` has the container's directory and
 * identity, and any steps for the shim. */
static int run_runtime(const struct hutch__call *call, const struct runtime *runtime,
                       const char *verb, const struct hutch__words *options,
                       struct hutch__shim_job job, hutch_error **err)
{
    const char *name = base_name(runtime->path);
    bool is_rootless = job.identity->is_rootless;
    HUTCH_AUTO_WORDS(words);
    hutch__words_add(&words, "%s", runtime->path);
    hutch__words_add(&words, "--root");
    hutch__words_add(&words, "%s" STATE_DIRECTORY, job.directory);
    if (runtime->uses_systemd)
        hutch__words_add(&words, "--systemd-cgroup");
    else if (is_rootless && strcmp(name, "crun") == 0)
        hutch__words_add(&words, "--cgroup-manager=disabled");
    hutch__words_add(&words, "%s", verb);
    hutch__words_extend(&words, options);
    hutch__words_add(&words, RUNTIME_ID_FORMAT, runtime->container_id);

    HUTCH_AUTO_FREE const char **argv = hutch__words_array(&words);
    HUTCH_AUTO_FREE char *title = hutch__text_format("%s %s", name, verb);
    if (!argv || !title)
        return hutch__fail_memory(err);
    job.process.name = title;
    job.process.argv = argv;
    job.process.timeout_ms = call->timeout_ms;
    job.needs_user_bus = is_rootless && runtime->uses_systemd;
    return hutch__shim_run(call, &job, err);
}

static struct runtime runtime_for_plan(const struct hutch__launch_plan *plan, const char *path)
{
    enum hutch__cgroup_manager manager = plan->cgroup->manager;
    return (struct runtime){
        .path = path,
        .container_id = plan->boot->container->id,
        .uses_systemd =
            manager == HUTCH_CGROUP_MANAGER_SYSTEMD || manager == HUTCH_CGROUP_MANAGER_USER_SYSTEMD,
    };
}

int hutch__oci_runner_prepare(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                              json_t *launch, hutch_error **err)
{
    struct hutch__path path;
    HUTCH_TRY(hutch__oci_runtime_find(call, &path, err));
    struct runtime runtime = runtime_for_plan(plan, path.text);
    if (json_object_set_new(launch, "runtime", json_string(runtime.path)) < 0 ||
        json_object_set_new(launch, "systemd", json_boolean(runtime.uses_systemd)) < 0)
        return hutch__fail_memory(err);
    json_auto_t *config = hutch__oci_config_render(plan);
    return hutch__json_save(hutch__path("%s" CONFIG_FILE, plan->directory).text, config, err);
}

/* Adds the steps that let the runtime get the container's scope from the right systemd. */
static void add_systemd_steps(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                              struct hutch__words *steps)
{
    /* crun 1.8 asks the caller's own systemd if it can reach that, even as root. The container
     * would then end at root's last logout. */
    if (plan->cgroup->manager == HUTCH_CGROUP_MANAGER_SYSTEMD)
        hutch__words_split(steps, HUTCH_SHIM_USE_USER_BUS " directory=/dev/null");

    /* crun becomes the container's root before it asks for the scope, and with swapped ids that
     * is a subordinate id. A user's systemd can move such a process only from another of its own
     * cgroups, so the runtime runs in a scope too, which ends with it. */
    if (plan->cgroup->manager == HUTCH_CGROUP_MANAGER_USER_SYSTEMD && plan->swapped_ids.uid) {
        struct hutch__launch_plan without_limits = *plan;
        without_limits.limits = (struct hutch__limits){ 0 };
        hutch__cgroup_write_steps(call, &without_limits, steps);
    }
}

int hutch__oci_runner_start(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                            struct hutch__shim_job job, size_t guest_fd_count, hutch_error **err)
{
    struct hutch__path path;
    HUTCH_TRY(hutch__oci_runtime_find(call, &path, err));
    HUTCH_AUTO_WORDS(steps);
    hutch__words_extend(&steps, job.steps);
    add_systemd_steps(call, plan, &steps);
    job.steps = &steps;
    HUTCH_AUTO_WORDS(options);
    hutch__words_add(&options, "--detach");
    hutch__words_add(&options, "--preserve-fds=%zu", guest_fd_count);
    hutch__words_split(&options, "--pid-file " HUTCH_PID_FILE);
    struct runtime runtime = runtime_for_plan(plan, path.text);
    int r = run_runtime(call, &runtime, "run", &options, job, err);
    return hutch__error_add_remedy(err, r, "without --runtime, hutch needs no OCI runtime");
}

/* runc sleeps for 100 ms when it finds a container that is still exiting, so it is quicker to wait
 * here. The guest's pid in its file may belong to another process by now, so it is only waited for
 * and never signalled. */
static void await_exiting_guest(const struct hutch__call *call, const char *name,
                                const char *directory)
{
    HUTCH_AUTO_BUF struct hutch__buf pid = { 0 };
    struct hutch__path pid_file = hutch__path("%s" HUTCH_PID_FILE, directory);
    if (hutch__file_read(pid_file.text, PID_FILE_MAX_BYTES, &pid, NULL) < 0)
        return;
    HUTCH_AUTO_CLOSE int guest = (int)syscall(SYS_pidfd_open, strtol(pid.data, NULL, 10), 0);
    HUTCH_AUTO_CLOSE int link = -1;
    bool is_listening = hutch__liveness_connect(call, name, &link, NULL) == 0;
    if (guest >= 0 && !is_listening)
        poll(&(struct pollfd){ .fd = guest, .events = POLLIN }, 1, EXIT_WAIT_MS);
}

static int delete_container(const struct hutch__call *call,
                            const struct hutch__container *container, const char *directory,
                            const struct runtime *runtime, hutch_error **err)
{
    /* A runtime whose state directory is empty or missing knows of no container. */
    struct hutch__path state = hutch__path("%s" STATE_DIRECTORY, directory);
    if (rmdir(state.text) == 0 || errno == ENOENT)
        return 0;
    /* A container whose identity is damaged must still be able to stop. */
    struct hutch__identity identity;
    if (hutch__identity_of_document(container->document, &identity, NULL) < 0)
        identity = hutch__identity_current();
    const struct hutch__shim_job job = { .directory = directory, .identity = &identity };
    HUTCH_AUTO_WORDS(options);
    hutch__words_add(&options, "--force");
    return run_runtime(call, runtime, "delete", &options, job, err);
}

int hutch__oci_runner_kill(const struct hutch__call *call, const struct hutch__container *container,
                           const json_t *launch, int *fifo, hutch_error **err)
{
    struct hutch__path directory = hutch__container_path(call, container->name, "");
    await_exiting_guest(call, container->name, directory.text);
    const struct runtime runtime = {
        .path = hutch__json_string_or(launch, "runtime", "/"),
        .container_id = hutch__json_string_or(launch, "id", ""),
        .uses_systemd = hutch__json_flag(launch, "systemd"),
    };
    int r = delete_container(call, container, directory.text, &runtime, err);
    /* Opening this lets the runtime's child become a guest, which finds its first link closed and
     * exits. */
    struct hutch__path path = hutch__path("%s" STATE_DIRECTORY "/" RUNTIME_ID_FORMAT "/exec.fifo",
                                          directory.text, runtime.container_id);
    *fifo = open(path.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return r;
}

int hutch__oci_runner_clean(const struct hutch__call *call, const char *name, hutch_error **err)
{
    unlink(hutch__container_path(call, name, TEMPORARY_PID_FILE).text);
    return hutch__scratch_delete_atomically(
        call, hutch__container_path(call, name, STATE_DIRECTORY).text, err);
}
