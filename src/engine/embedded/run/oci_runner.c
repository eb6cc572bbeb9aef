#include "engine/embedded/run/oci_runner.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/liveness.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/run/descriptors.h"
#include "engine/embedded/run/oci_config.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/scratch.h"

/* These lie in the container's directory. */
#define CONFIG_FILE "config.json"
#define LAUNCH_FILE "launch.json"
#define STATE_DIRECTORY "runtime"
#define PID_FILE "pid"
/* runc writes this file and then renames it. If the file is left behind, the next start fails. */
#define TEMPORARY_PID_FILE ".pid"

/* The name by which a runtime knows the container with this id. */
#define RUNTIME_ID_FORMAT "hutch-%s"

enum {
    PID_FILE_MAX_BYTES = 32,
    EXIT_WAIT_MS = 100,
    ORPHAN_WAIT_MS = 3000,
};

/* The settings that must be the same in every call of the runtime for one boot. They are saved in
 * launch.json. */
struct runtime {
    const char *path;
    const char *container_id;
    bool uses_systemd;
};

static void add_if_installed(struct hutch__oci_runtimes *runtimes, const char *name)
{
    if (hutch__path_find_program(name, &runtimes->paths[runtimes->count]))
        runtimes->count++;
}

int hutch__oci_runtimes_find(const struct hutch__call *call, struct hutch__oci_runtimes *out,
                             hutch_error **err)
{
    out->count = 0;
    const char *chosen = call->spec->runtime;
    if (chosen) {
        add_if_installed(out, chosen);
        if (!out->count)
            return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                               "the OCI runtime '%s' was not found; install it, or leave the "
                               "option 'runtime' out",
                               chosen);
        return 0;
    }
    if (hutch__cgroup_is_hybrid()) {
        /* crun refuses hybrid cgroups, so it is tried only if runc is missing. */
        add_if_installed(out, "runc");
        if (!out->count)
            add_if_installed(out, "crun");
    } else {
        add_if_installed(out, "crun");
        add_if_installed(out, "runc");
    }
    if (!out->count)
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "no OCI runtime was found; install the package runc or crun");
    return 0;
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
    bool is_rootless = job.identity->has_user_namespace;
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

static int save_file(const struct hutch__launch_plan *plan, const char *name,
                     const json_t *document, hutch_error **err)
{
    return hutch__json_save(hutch__path("%s%s", plan->directory, name).text, document, err);
}

int hutch__oci_runner_prepare(const struct hutch__launch_plan *plan, const char *runtime,
                              hutch_error **err)
{
    json_auto_t *config = hutch__oci_config_render(plan);
    HUTCH_TRY(save_file(plan, CONFIG_FILE, config, err));
    struct runtime recorded = runtime_for_plan(plan, runtime);
    json_auto_t *cgroups = NULL;
    HUTCH_TRY(hutch__cgroup_list_directories(&plan->boot->identity, recorded.container_id, &cgroups,
                                             err));
    json_auto_t *launch =
        json_pack("{ss ss sb sO}", "runtime", recorded.path, "id", recorded.container_id, "systemd",
                  recorded.uses_systemd, "cgroups", cgroups);
    return save_file(plan, LAUNCH_FILE, launch, err);
}

int hutch__oci_runner_start(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                            const char *runtime, hutch_error **err)
{
    int guest_fds[HUTCH_GUEST_FDS_MAX];
    size_t guest_fd_count = hutch__descriptors_for_guest(&plan->descriptors, guest_fds);
    HUTCH_AUTO_FREE const char **helper_argv = hutch__words_array(&plan->network_helper);
    HUTCH_AUTO_FREE const char **fence = hutch__words_array(&plan->fence);
    if (!helper_argv || !fence)
        return hutch__fail_memory(err);
    const struct hutch__shim_network network = {
        .helper_argv = helper_argv,
        .socket = plan->descriptors.helper_network_end,
        .log = plan->descriptors.helper_log,
    };
    const struct hutch__shim_job job = {
        .process = { .fds = guest_fds, .fd_count = guest_fd_count, .cancel = call->cancel },
        .directory = plan->directory,
        .identity = &plan->boot->identity,
        .as_root = true,
        .network = hutch__launch_plan_has_network_helper(plan) ? &network : NULL,
        .unserved_network = plan->has_unserved_network,
        .fence = plan->fence.count ? fence : NULL,
        .mounts = &plan->mounts.staged,
    };
    HUTCH_AUTO_WORDS(options);
    hutch__words_add(&options, "--detach");
    hutch__words_add(&options, "--preserve-fds=%zu", guest_fd_count);
    hutch__words_split(&options, "--pid-file " PID_FILE);
    struct runtime started = runtime_for_plan(plan, runtime);
    return run_runtime(call, &started, "run", &options, job, err);
}

/* runc sleeps for 100 ms when it finds a container that is still exiting, so it is quicker to wait
 * here. The guest's pid in PID_FILE may belong to another process by now, so it is only waited for
 * and never signalled. */
static void await_exiting_guest(const struct hutch__call *call, const char *name,
                                const char *directory)
{
    HUTCH_AUTO_BUF struct hutch__buf pid = { 0 };
    struct hutch__path pid_file = hutch__path("%s" PID_FILE, directory);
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

/* Waits for the processes that a killed runtime has left behind. They hold the locks on the logs of
 * the guest and slirp4netns. The runtime's child, which was to become the guest, may still be
 * making mount points, or waiting for the runtime to open the FIFO exec.fifo. Opening that FIFO
 * here lets the child become a guest, which finds its first link closed and exits. */
static void await_orphans(const struct hutch__call *call, const char *name, const char *directory,
                          const struct runtime *runtime)
{
    struct hutch__path fifo = hutch__path("%s" STATE_DIRECTORY "/" RUNTIME_ID_FORMAT "/exec.fifo",
                                          directory, runtime->container_id);
    HUTCH_AUTO_CLOSE int reader = open(fifo.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    for (int waited_ms = 0; waited_ms < ORPHAN_WAIT_MS; waited_ms++) {
        if (!hutch__liveness_log_is_locked(call, name, HUTCH_LOG_FILE) &&
            !hutch__liveness_log_is_locked(call, name, HUTCH_NETWORK_LOG))
            return;
        usleep(1000);
    }
}

int hutch__oci_runner_kill(const struct hutch__call *call, const struct hutch__container *container,
                           hutch_error **err)
{
    const char *name = container->name;
    struct hutch__path directory = hutch__container_path(call, name, "");
    await_exiting_guest(call, name, directory.text);
    json_auto_t *launch = NULL;
    HUTCH_TRY(hutch__json_load_if_intact(hutch__container_path(call, name, LAUNCH_FILE).text,
                                         &launch, err));
    /* If launch.json is missing, no runtime has run since the last stop. If it is damaged, there is
     * no telling which runtime to ask. */
    if (!launch)
        return 0;
    const struct runtime runtime = {
        .path = hutch__json_string_or(launch, "runtime", "/"),
        .container_id = hutch__json_string_or(launch, "id", ""),
        .uses_systemd = hutch__json_flag(launch, "systemd"),
    };
    int r = delete_container(call, container, directory.text, &runtime, err);
    hutch__cgroup_remove_directories(json_object_get(launch, "cgroups"));
    await_orphans(call, name, directory.text, &runtime);
    return r;
}

int hutch__oci_runner_clean(const struct hutch__call *call, const char *name, hutch_error **err)
{
    HUTCH_TRY(hutch__scratch_delete_atomically(
        call, hutch__container_path(call, name, STATE_DIRECTORY).text, err));
    /* launch.json is deleted last, because its presence shows that the cleanup is not finished. */
    static const char *const files[] = { PID_FILE, TEMPORARY_PID_FILE, LAUNCH_FILE };
    for (size_t i = 0; i < HUTCH_COUNT(files); i++)
        unlink(hutch__container_path(call, name, files[i]).text);
    return 0;
}
