#include "engine/embedded/run/native_runner.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/process/start_time.h"
#include "engine/embedded/liveness.h"
#include "engine/embedded/run/cgroup_steps.h"
#include "engine/embedded/store/layout.h"

enum {
    NUMBER_MAX_BYTES = 32,
    RESTRICTED = HUTCH_MOUNT_FLAG_NOSUID | HUTCH_MOUNT_FLAG_NODEV | HUTCH_MOUNT_FLAG_NOEXEC |
                 HUTCH_MOUNT_FLAG_NO_LINKS,
};

/* A user namespace cannot make device nodes, so those of these that the host has are mounted. */
static const char *const usual_devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
};

static const struct {
    const char *name;
    const char *target;
} device_links[] = {
    { "fd", "/proc/self/fd" },       { "stdin", "/proc/self/fd/0" },
    { "stdout", "/proc/self/fd/1" }, { "stderr", "/proc/self/fd/2" },
    { "ptmx", "pts/ptmx" },
};

static void add_mount(struct hutch__words *steps, const char *source, const char *target,
                      unsigned flags)
{
    hutch__words_add(steps, HUTCH_SHIM_MOUNT);
    hutch__words_add(steps, "source=%s", source);
    hutch__words_add(steps, "target=%s", target);
    hutch__words_add(steps, "flags=%u", flags);
}

static void add_type(struct hutch__words *steps, const char *type, const char *data)
{
    hutch__words_add(steps, "type=%s", type);
    hutch__words_add(steps, "data=%s", data);
}

static void add_link(struct hutch__words *steps, const char *directory, const char *name,
                     const char *target)
{
    hutch__words_add(steps, HUTCH_SHIM_LINK);
    hutch__words_add(steps, "directory=%s", directory);
    hutch__words_add(steps, "name=%s", name);
    hutch__words_add(steps, "target=%s", target);
}

static void add_devices(struct hutch__words *steps)
{
    for (size_t i = 0; i < HUTCH_COUNT(usual_devices); i++)
        if (access(usual_devices[i], F_OK) == 0)
            add_mount(steps, usual_devices[i], usual_devices[i],
                      HUTCH_MOUNT_FLAG_BIND | HUTCH_MOUNT_FLAG_NO_LINKS);
    for (size_t i = 0; i < HUTCH_COUNT(device_links); i++)
        add_link(steps, "/dev", device_links[i].name, device_links[i].target);
}

/* A hierarchy such as "cpu,cpuacct" also gets a link for each of its controllers. */
static void add_v1_hierarchy(struct hutch__words *steps, const char *hierarchy, const char *source)
{
    add_mount(steps, source, hutch__path(HUTCH_CGROUP_ROOT "/%s", hierarchy).text,
              HUTCH_MOUNT_FLAG_BIND | HUTCH_MOUNT_FLAG_READ_ONLY | RESTRICTED);
    if (!strchr(hierarchy, ','))
        return;
    char names[128];
    snprintf(names, sizeof(names), "%s", hierarchy);
    for (char *rest = names; rest;)
        add_link(steps, HUTCH_CGROUP_ROOT, strsep(&rest, ","), hierarchy);
}

/* The container stays in the caller's cpuset. That is shown too, because Java ignores all of a
 * container's limits if it finds no cpuset. */
static void add_cgroup_view(struct hutch__words *steps, const struct hutch__cgroup *cgroup)
{
    if (cgroup->is_v2) {
        add_mount(steps, "cgroup", HUTCH_CGROUP_ROOT, HUTCH_MOUNT_FLAG_READ_ONLY | RESTRICTED);
        add_type(steps, "cgroup2", "");
        return;
    }
    add_mount(steps, "tmpfs", HUTCH_CGROUP_ROOT, RESTRICTED);
    add_type(steps, "tmpfs", "mode=755,size=4k");
    for (size_t i = 0; i < cgroup->directory_count; i++) {
        const struct hutch__cgroup_directory *directory = &cgroup->directories[i];
        if (hutch__cgroup_is_used(directory))
            add_v1_hierarchy(steps, directory->hierarchy, directory->path);
        else if (strcmp(directory->hierarchy, "cpuset") == 0)
            add_v1_hierarchy(steps, directory->hierarchy, directory->parent);
    }
    hutch__words_split(steps, HUTCH_SHIM_SEAL " target=" HUTCH_CGROUP_ROOT);
}

static void add_mounts(struct hutch__words *steps, const struct hutch__launch_plan *plan)
{
    for (size_t i = 0; i < plan->mounts.inside_count; i++) {
        const struct hutch__planned_mount *mount = &plan->mounts.inside[i];
        if (strcmp(mount->type, "cgroup") == 0) {
            add_cgroup_view(steps, plan->cgroup);
            continue;
        }
        add_mount(steps, mount->source, mount->target, mount->flags);
        add_type(steps, mount->type, mount->data);
        if (mount->flags & HUTCH_MOUNT_FLAG_NO_LINKS && strcmp(mount->target, "/dev") == 0)
            add_devices(steps);
    }
    hutch__words_add(steps, HUTCH_SHIM_PROTECT);
    for (const char *const *path = plan->masked_paths; *path; path++)
        hutch__words_add(steps, "masked=%s", *path);
    for (const char *const *path = plan->read_only_paths; *path; path++)
        hutch__words_add(steps, "read_only=%s", *path);
    if (plan->read_only_root)
        hutch__words_split(steps, HUTCH_SHIM_SEAL " target=/");
}

void hutch__native_runner_write_container(const struct hutch__launch_plan *plan,
                                          size_t guest_fd_count, struct hutch__words *steps)
{
    hutch__words_split(steps, HUTCH_SHIM_ENTER_CONTAINER " pid_file=" HUTCH_PID_FILE
                                                         " start_time_file=" HUTCH_START_TIME_FILE);
    hutch__words_add(steps, "namespaces=%d", plan->namespaces);
    hutch__words_add(steps, "uid=%u", plan->guest_ids.uid);
    hutch__words_add(steps, "gid=%u", plan->guest_ids.gid);
    hutch__words_add(steps, "hostname=%s", plan->hostname);
    add_mounts(steps, plan);
    hutch__words_split(steps, HUTCH_SHIM_PIVOT " " HUTCH_SHIM_START_GUEST);
    hutch__words_add(steps, "first_closed_fd=%zu", STDERR_FILENO + 1 + guest_fd_count);
    hutch__words_add(steps, "capabilities=%" PRIu64, plan->guest_capabilities);
    hutch__words_add(steps, "no_new_privileges=%d", plan->no_new_privileges);
}

/* Gives 0 if the file is missing or empty. */
static int read_number(const struct hutch__call *call, const char *name, const char *file,
                       unsigned long long *out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    struct hutch__path path = hutch__container_path(call, name, file);
    if (hutch__file_read(path.text, NUMBER_MAX_BYTES, &text, NULL) == HUTCH_ENOMEM)
        return hutch__fail_memory(err);
    *out = strtoull(hutch__buf_text(&text), NULL, 10);
    return 0;
}

/* Gives a pidfd of the guest, or -1 if it has gone. Its pid may belong to another process by now.
 * The start time is compared after the pidfd is opened, so that both are of the same process. */
static int open_guest(const struct hutch__call *call, const char *name, int *out, hutch_error **err)
{
    unsigned long long start_time;
    HUTCH_TRY(read_number(call, name, HUTCH_START_TIME_FILE, &start_time, err));
    if (!start_time)
        return 0;
    unsigned long long number;
    HUTCH_TRY(read_number(call, name, HUTCH_PID_FILE, &number, err));
    pid_t pid = (pid_t)number;
    HUTCH_AUTO_CLOSE int guest = (int)syscall(SYS_pidfd_open, pid, 0);
    if (guest < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return hutch__fail_errno(err, "cannot reach the guest of container '%s'", name);
    if (hutch__process_start_time(pid) == start_time)
        *out = hutch__take_fd(&guest);
    return 0;
}

/* The guest is PID 1 of the container, so the kernel kills all other processes with it, and reports
 * its exit only when they have gone and the overlay is unmounted. */
int hutch__native_runner_kill(const struct hutch__call *call, const char *name, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int guest = -1;
    HUTCH_TRY(open_guest(call, name, &guest, err));
    if (guest < 0)
        return 0;
    /* A start time counts from the boot, so one from before a reboot could match by chance. The
     * guest holds this lock until it exits. */
    bool is_alive = hutch__liveness_log_is_locked(call, name, HUTCH_LOG_FILE);
    if (is_alive && syscall(SYS_pidfd_send_signal, guest, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
        return hutch__fail_errno(err, "cannot kill the guest of container '%s'", name);
    struct pollfd exited = { .fd = guest, .events = POLLIN };
    while (poll(&exited, 1, (int)HUTCH_MIN(call->timeout_ms, INT_MAX)) < 0 && errno == EINTR)
        continue;
    return 0;
}
