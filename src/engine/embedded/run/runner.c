#include "engine/embedded/run/runner.h"

#include <inttypes.h>
#include <string.h>

#include "engine/embedded/liveness.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/run/cgroup_steps.h"
#include "engine/embedded/run/descriptors.h"
#include "engine/embedded/run/native_runner.h"
#include "engine/embedded/run/oci_runner.h"
#include "engine/embedded/shim.h"
#include "engine/embedded/store/layout.h"

#define LAUNCH_FILE "launch.json"

enum {
    ORPHAN_WAIT_US = 3000000,
    ORPHAN_POLL_US = 200,
};

/* The shim's steps, and the descriptors that it inherits. */
struct command {
    struct hutch__words steps;
    int fds[HUTCH_CHILD_FDS_MAX];
    size_t fd_count;
};

static void command_clear(struct command *command)
{
    hutch__words_clear(&command->steps);
}

int hutch__runner_check(const struct hutch__call *call, hutch_error **err)
{
    struct hutch__path path;
    return call->spec->runtime ? hutch__oci_runtime_find(call, &path, err) : 0;
}

int hutch__runner_prepare(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                          hutch_error **err)
{
    json_auto_t *launch = json_pack("{ss so}", "id", plan->boot->container->id, "cgroups",
                                    hutch__cgroup_directories_to_json(plan->cgroup));
    if (!launch)
        return hutch__fail_memory(err);
    if (call->spec->runtime)
        HUTCH_TRY(hutch__oci_runner_prepare(call, plan, launch, err));
    return hutch__json_save(hutch__path("%s" LAUNCH_FILE, plan->directory).text, launch, err);
}

static void pass_fd(struct command *command, const char *field, int fd)
{
    hutch__words_add(&command->steps, "%s=%zu", field, STDERR_FILENO + 1 + command->fd_count);
    command->fds[command->fd_count++] = fd;
}

static void add_namespaces(struct hutch__words *steps, const struct hutch__launch_plan *plan)
{
    hutch__words_add(steps, HUTCH_SHIM_MAKE_NAMESPACES);
    hutch__id_maps_write_fields(&plan->id_maps, steps);
    hutch__words_add(steps, "network=%d",
                     plan->has_unserved_network || hutch__launch_plan_has_network_helper(plan));
    hutch__words_add(steps, "first_ping_gid=%" PRIu32, hutch__id_map_first(&plan->id_maps.groups));
    hutch__words_add(steps, "last_ping_gid=%" PRIu32, hutch__id_map_last(&plan->id_maps.groups));
}

/* The helpers start first, so that they are outside the container's cgroup, and because slirp4netns
 * takes the longest. A network without it is entered last, when it has had time to be made. */
static void add_steps(struct command *command, const struct hutch__call *call,
                      const struct hutch__launch_plan *plan)
{
    struct hutch__words *steps = &command->steps;
    if (plan->boot->spec->ssh) {
        hutch__words_add(steps, HUTCH_SHIM_SERVE_AGENT);
        hutch__words_add(steps, "path=%s", hutch__sockets_ssh_agent());
        pass_fd(command, "socket_fd", plan->descriptors.helper_agent_end);
    }
    add_namespaces(steps, plan);
    if (hutch__launch_plan_has_network_helper(plan)) {
        hutch__words_add(steps, HUTCH_SHIM_START_NETWORK);
        pass_fd(command, "socket_fd", plan->descriptors.helper_network_end);
        pass_fd(command, "log_fd", plan->descriptors.helper_log);
        hutch__words_extend_with_prefix(steps, "word=", &plan->network_helper);
    }
    hutch__words_extend(steps, &plan->mounts.stage.steps);
    if (!call->spec->runtime)
        hutch__cgroup_write_steps(call, plan, steps);
    if (plan->has_unserved_network)
        hutch__words_add(steps, HUTCH_SHIM_ENTER_NETWORK);
    if (plan->fence.count) {
        hutch__words_add(steps, HUTCH_SHIM_FENCE);
        hutch__words_extend_with_prefix(steps, "word=", &plan->fence);
    }
}

static void add_publish_step(struct hutch__words *steps, const struct hutch__mount_plan *mounts)
{
    hutch__words_add(steps, HUTCH_SHIM_PUBLISH_STAGE);
    for (size_t i = 0; i < mounts->inside_count; i++) {
        const struct hutch__planned_mount *mount = &mounts->inside[i];
        if (mount->flags & HUTCH_MOUNT_FLAG_NO_LINKS && !strchr(mount->target + 1, '/'))
            hutch__words_add(steps, "directory=%s", mount->target);
    }
}

int hutch__runner_start(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                        hutch_error **err)
{
    HUTCH_CLEANUP(command_clear) struct command command = { 0 };
    size_t guest_fd_count = hutch__descriptors_for_guest(&plan->descriptors, command.fds);
    command.fd_count = guest_fd_count;
    add_steps(&command, call, plan);
    const struct hutch__shim_job job = {
        .process = { .name = "the start",
                     .fds = command.fds,
                     .fd_count = command.fd_count,
                     .timeout_ms = call->timeout_ms,
                     .cancel = call->cancel },
        .directory = plan->directory,
        .identity = &plan->boot->identity,
        .as_root = true,
        .needs_user_bus = plan->cgroup->manager == HUTCH_CGROUP_MANAGER_USER_SYSTEMD,
        .steps = &command.steps,
    };
    if (call->spec->runtime) {
        add_publish_step(&command.steps, &plan->mounts);
        return hutch__oci_runner_start(call, plan, job, guest_fd_count, err);
    }
    hutch__native_runner_write_container(plan, guest_fd_count, &command.steps);
    return hutch__shim_run(call, &job, err);
}

/* The processes of a container, or of a start that was killed, hold the locks on these logs. */
static void await_orphans(const struct hutch__call *call, const char *name)
{
    for (int waited_us = 0; waited_us < ORPHAN_WAIT_US; waited_us += ORPHAN_POLL_US) {
        if (!hutch__liveness_log_is_locked(call, name, HUTCH_LOG_FILE) &&
            !hutch__liveness_log_is_locked(call, name, HUTCH_NETWORK_LOG))
            return;
        usleep(ORPHAN_POLL_US);
    }
}

int hutch__runner_kill(const struct hutch__call *call, const struct hutch__container *container,
                       hutch_error **err)
{
    const char *name = container->name;
    HUTCH_TRY(hutch__native_runner_kill(call, name, err));
    json_auto_t *launch = NULL;
    HUTCH_TRY(hutch__json_load_if_intact(hutch__container_path(call, name, LAUNCH_FILE).text,
                                         &launch, err));
    /* If launch.json is missing, nothing has run since the last stop. If it is damaged, there is no
     * telling which runtime to ask. */
    if (!launch)
        return 0;
    HUTCH_AUTO_CLOSE int fifo = -1;
    int r = 0;
    if (json_object_get(launch, "runtime"))
        r = hutch__oci_runner_kill(call, container, launch, &fifo, err);
    hutch__cgroup_remove_directories(json_object_get(launch, "cgroups"));
    await_orphans(call, name);
    return r;
}

int hutch__runner_clean(const struct hutch__call *call, const char *name, hutch_error **err)
{
    HUTCH_TRY(hutch__oci_runner_clean(call, name, err));
    unlink(hutch__container_path(call, name, HUTCH_START_TIME_FILE).text);
    unlink(hutch__container_path(call, name, HUTCH_PID_FILE).text);
    /* launch.json is deleted last, because its presence shows that the cleanup is not finished. */
    unlink(hutch__container_path(call, name, LAUNCH_FILE).text);
    return 0;
}
