#include "engine/embedded/run/cgroup.h"

#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "config/values.h"

#define ROOT "/sys/fs/cgroup"

enum {
    EMPTYING_MS = 2000,
    CPU_PERIOD_US = 100000,
    /* Below these the runtime cannot start the guest. */
    MEMORY_MIN = 16 << 20,
    PIDS_MIN = 16,
};

static bool is_version_2(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC;
}

bool hutch__cgroup_is_hybrid(void)
{
    return is_version_2(ROOT "/unified");
}

/* Its lines are NUMBER:CONTROLLERS:PATH. Empty if it cannot be read. */
static char *read_own(struct hutch__buf *text)
{
    return hutch__file_read("/proc/self/cgroup", 1 << 20, text, NULL) == 0 ? text->data : NULL;
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static struct hutch__cgroup with_controllers(struct hutch__cgroup cgroup, const char *file)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    hutch__file_read(file, 4096, &names, NULL);
    const char *text = hutch__buf_text(&names);
    cgroup.limits_memory = cgroup.limits_swap = hutch__text_matches(text, "(.* )?memory[ \n].*");
    cgroup.limits_cpu = hutch__text_matches(text, "(.* )?cpu[ \n].*");
    cgroup.limits_pids = hutch__text_matches(text, "(.* )?pids[ \n].*");
    return cgroup;
}

struct hutch__path hutch__cgroup_user_directory(void)
{
    return hutch__path("/run/user/%u", geteuid());
}

static struct hutch__cgroup place_for_user(const char *container_id)
{
    struct hutch__path manager =
        hutch__path(ROOT "/user.slice/user-%u.slice/user@%u.service", geteuid(), geteuid());
    if (!is_version_2(ROOT))
        return (struct hutch__cgroup){ .remedy =
                                           "on cgroup v1 only root can set limits; run as root, or "
                                           "boot with systemd.unified_cgroup_hierarchy=1" };
    if (access(manager.text, W_OK) < 0 ||
        !exists(hutch__path("%s/bus", hutch__cgroup_user_directory().text).text))
        return (struct hutch__cgroup){
            .remedy = "a normal user's limits need their own systemd and its D-Bus; install "
                      "dbus-user-session, and log in again or run `loginctl enable-linger`"
        };
    return with_controllers(
        (struct hutch__cgroup){ hutch__path("user.slice:hutch:%s", container_id), true,
                                .remedy =
                                    "systemd does not delegate that controller to you; as root, "
                                    "run `systemctl edit user@.service`, put `Delegate=cpu memory "
                                    "pids` under [Service], and log in again" },
        hutch__path("%s/cgroup.controllers", manager.text).text);
}

static struct hutch__cgroup place_below_own(const char *container_id)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    const char *own = read_own(&text);
    own = own ? strstr(own, "0::/") : NULL;
    own = own ? own + strlen("0::") : "";
    struct hutch__path parent = hutch__path("%.*s", (int)strcspn(own, "\n"), own);
    struct hutch__path path = hutch__path("%s/hutch-%s", parent.text, container_id);
    /* Only the true root, which alone has no type, may both hold processes and pass controllers on.
     */
    bool is_root = !exists(hutch__path(ROOT "%s/cgroup.type", parent.text).text);
    return with_controllers(
        (struct hutch__cgroup){
            hutch__path_tidy(path.text, strlen(path.text)),
            .remedy = "without systemd, cgroup v2 gives no controller to a cgroup below hutch's "
                      "own; run hutch under systemd, or in the root cgroup" },
        hutch__path(ROOT "%s/%s", parent.text,
                    is_root ? "cgroup.controllers" : "cgroup.subtree_control")
            .text);
}

struct hutch__cgroup hutch__cgroup_place(const char *container_id)
{
    static const char in_kernel[] = "the kernel lacks that cgroup controller; enable it on the "
                                    "kernel's command line, or remove the option";
    if (geteuid() != 0)
        return place_for_user(container_id);
    /* On version 1 a relative path lands below the caller; on version 2 it lands outside. */
    if (!is_version_2(ROOT))
        return (struct hutch__cgroup){ .path = hutch__path("hutch-%s", container_id),
                                       .limits_memory =
                                           exists(ROOT "/memory/memory.limit_in_bytes"),
                                       .limits_swap =
                                           exists(ROOT "/memory/memory.memsw.limit_in_bytes"),
                                       .limits_cpu = exists(ROOT "/cpu/cpu.cfs_quota_us"),
                                       .limits_pids = exists(ROOT "/pids/cgroup.procs"),
                                       .remedy = in_kernel };
    if (!exists("/run/systemd/system"))
        return place_below_own(container_id);
    return with_controllers(
        (struct hutch__cgroup){ hutch__path("system.slice:hutch:%s", container_id), true,
                                .remedy = in_kernel },
        ROOT "/cgroup.controllers");
}

bool hutch__cgroup_is_needed(const json_t *config)
{
    return json_object_get(config, "memory") || json_object_get(config, "cpus") ||
           json_object_get(config, "pidsLimit");
}

int hutch__cgroup_check(const struct hutch__call *call, const struct hutch__cgroup *cgroup,
                        const json_t *config, hutch_error **err)
{
    const json_t *memory = json_object_get(config, "memory");
    const json_t *pids = json_object_get(config, "pidsLimit");
    if (json_object_get(config, "cpus") && !cgroup->limits_cpu)
        return hutch__refuse(call, "cpus", cgroup->remedy, err);
    if (memory && !cgroup->limits_memory)
        return hutch__refuse(call, "memory", cgroup->remedy, err);
    if (pids && !cgroup->limits_pids)
        return hutch__refuse(call, "pidsLimit", cgroup->remedy, err);
    if (memory && hutch__size_bytes(memory) < MEMORY_MIN)
        return hutch__refuse(
            call, "memory",
            "a sandbox cannot start in so little; give at least 16M (a bare number is bytes)", err);
    if (pids && json_integer_value(pids) < PIDS_MIN)
        return hutch__refuse(call, "pidsLimit",
                             "a sandbox cannot start with so few; give at least 16", err);
    return 0;
}

json_t *hutch__cgroup_resources(const struct hutch__cgroup *cgroup, const json_t *config)
{
    json_int_t bytes = (json_int_t)hutch__size_bytes(json_object_get(config, "memory"));
    json_int_t quota_us =
        (json_int_t)(hutch__cpu_count(json_object_get(config, "cpus")) * CPU_PERIOD_US + 0.5);
    json_int_t pids = json_integer_value(json_object_get(config, "pidsLimit"));
    json_auto_t *resources = json_object();
    int r = 0;
    /* "swap" counts memory and swap together. */
    if (bytes)
        r |= json_object_set_new(resources, "memory",
                                 json_pack("{sIsI}", "limit", bytes,
                                           cgroup->limits_swap ? "swap" : "swappiness",
                                           cgroup->limits_swap ? bytes : 0));
    if (quota_us)
        r |= json_object_set_new(resources, "cpu",
                                 json_pack("{sIsi}", "quota", quota_us, "period", CPU_PERIOD_US));
    if (cgroup->limits_pids)
        r |= json_object_set_new(
            resources, "pids", json_pack("{sI}", "limit", pids ? pids : HUTCH_DEFAULT_PIDS_LIMIT));
    return r < 0 ? NULL : HUTCH_TAKE(resources);
}

json_t *hutch__cgroup_directories(const char *container_id)
{
    json_auto_t *directories = json_array();
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    char *rest = geteuid() == 0 ? read_own(&text) : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        if (!*controllers && hutch__cgroup_is_hybrid())
            controllers = "unified";
        if (strncmp(controllers, "name=", strlen("name=")) == 0)
            controllers += strlen("name=");
        json_array_append_new(directories,
                              json_sprintf(ROOT "/%s%s/hutch-%s", controllers, line, container_id));
    }
    return HUTCH_TAKE(directories);
}

static void kill_members(const char *directory)
{
    HUTCH_AUTO_BUF struct hutch__buf pids = { 0 };
    if (hutch__file_read(hutch__path("%s/cgroup.procs", directory).text, 1 << 20, &pids, NULL) < 0)
        return;
    char *next = pids.data;
    for (long pid; (pid = strtol(next, &next, 10)) > 0;)
        kill((pid_t)pid, SIGKILL);
}

void hutch__cgroup_remove(const json_t *directories)
{
    uint64_t deadline = hutch__now_ms() + EMPTYING_MS;
    for (size_t i = 0; i < json_array_size(directories); i++) {
        const char *directory = json_string_value(json_array_get(directories, i));
        while (directory && rmdir(directory) < 0 && errno == EBUSY && hutch__now_ms() < deadline) {
            kill_members(directory);
            usleep(1000);
        }
    }
}
