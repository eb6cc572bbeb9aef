#include "engine/embedded/run/cgroup.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define ROOT HUTCH_CGROUP_ROOT
/* This process's cgroups, as lines of NUMBER:CONTROLLERS:PATH. */
#define OWN_CGROUPS "/proc/self/cgroup"
#define KERNEL_REMEDY                                                                              \
    "the kernel lacks that cgroup controller; enable it on the kernel's command line, or remove "  \
    "the option"

enum {
    FILE_MAX_BYTES = 1 << 20,
    REMOVE_TIMEOUT_MS = 2000,
    /* Below these limits an OCI runtime cannot start the guest. */
    MEMORY_MIN_BYTES = 16 << 20,
    PIDS_MIN = 16,
};

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* A missing file reads as empty, because it only means that the kernel lacks that cgroup feature.
 * Any other failure is an error, since the sandbox would otherwise start without its limits. */
static int read_kernel_file(const char *path, struct hutch__buf *out, hutch_error **err)
{
    int r = hutch__file_read(path, FILE_MAX_BYTES, out, err);
    if (r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    return 0;
}

/* `file` lists the controllers of cgroup v2 that the new cgroup will have. */
static int read_controllers(struct hutch__cgroup *cgroup, const char *file, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    HUTCH_TRY(read_kernel_file(file, &names, err));
    for (char *rest = names.data; rest;) {
        const char *name = strsep(&rest, " \n");
        if (strcmp(name, "memory") == 0) {
            cgroup->can_limit_memory = true;
            cgroup->can_limit_swap = true;
        } else if (strcmp(name, "cpu") == 0) {
            cgroup->can_limit_cpu = true;
        } else if (strcmp(name, "pids") == 0) {
            cgroup->can_limit_pids = true;
        }
    }
    return 0;
}

static const char *remedy_without_manager(void)
{
    if (hutch__is_cgroup_v2(ROOT))
        return "a normal user's limits need their own systemd and its D-Bus; install "
               "dbus-user-session, and log in again or run `loginctl enable-linger`";
    return "on cgroup v1 only root can set limits; run as root, or boot with "
           "systemd.unified_cgroup_hierarchy=1";
}

static int place_with_user_systemd(struct hutch__cgroup *cgroup, const char *container_id,
                                   uid_t uid, hutch_error **err)
{
    cgroup->location = hutch__text_format("user.slice:hutch:%s", container_id);
    cgroup->remedy = "systemd does not delegate that controller to you; as root, run `systemctl "
                     "edit user@.service`, put `Delegate=cpu memory pids` under [Service], and log "
                     "in again";
    return read_controllers(
        cgroup, hutch__path(HUTCH_USER_CGROUP_FORMAT "/cgroup.controllers", uid, uid).text, err);
}

static int place_with_systemd(struct hutch__cgroup *cgroup, const char *container_id,
                              hutch_error **err)
{
    cgroup->location = hutch__text_format("system.slice:hutch:%s", container_id);
    cgroup->remedy = KERNEL_REMEDY;
    return read_controllers(cgroup, ROOT "/cgroup.controllers", err);
}

/* On cgroup v1, a relative path lands below the caller's own cgroup. */
static void place_on_v1(struct hutch__cgroup *cgroup, const char *container_id)
{
    cgroup->location = hutch__text_format("hutch-%s", container_id);
    cgroup->remedy = KERNEL_REMEDY;
    cgroup->can_limit_memory = exists(ROOT "/memory/memory.limit_in_bytes");
    cgroup->can_limit_swap = exists(ROOT "/memory/memory.memsw.limit_in_bytes");
    cgroup->can_limit_cpu = exists(ROOT "/cpu/cpu.cfs_quota_us");
    cgroup->can_limit_pids = exists(ROOT "/pids/cgroup.procs");
}

/* Returns the path of this process's cgroup v2, which is "" for the top. It points into `lines`,
 * which is the content of OWN_CGROUPS. */
static const char *find_v2_path(char *lines)
{
    char *line = lines ? strstr(lines, "0::/") : NULL;
    if (!line)
        return "";
    char *path = line + strlen("0::");
    path[strcspn(path, "\n")] = '\0';
    return strcmp(path, "/") == 0 ? "" : path;
}

/* On cgroup v2, a relative path would land outside the caller's cgroup, so this one is absolute. */
static int place_on_v2(struct hutch__cgroup *cgroup, const char *container_id, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(read_kernel_file(OWN_CGROUPS, &text, err));
    const char *parent = find_v2_path(text.data);
    cgroup->location = hutch__text_format("%s/hutch-%s", parent, container_id);
    cgroup->remedy = "without systemd, cgroup v2 gives no controller to a cgroup below hutch's "
                     "own; run hutch under systemd, or in the root cgroup";
    /* Only the real root cgroup, which is the only one without a cgroup.type file, may both hold
     * processes and pass controllers to its children. So the runtime can enable any of its
     * controllers, while any other parent gives only those that it has enabled already. */
    bool is_root_cgroup = !exists(hutch__path(ROOT "%s/cgroup.type", parent).text);
    const char *file = is_root_cgroup ? "cgroup.controllers" : "cgroup.subtree_control";
    return read_controllers(cgroup, hutch__path(ROOT "%s/%s", parent, file).text, err);
}

/* The directory below ROOT on which the hierarchy with these controllers is mounted. */
static const char *hierarchy_name(const char *controllers)
{
    if (!*controllers && hutch__is_cgroup_v2(ROOT "/unified"))
        return "unified";
    if (hutch__text_starts_with(controllers, "name="))
        return controllers + strlen("name=");
    return controllers;
}

static int add_directory(struct hutch__cgroup *cgroup, const char *hierarchy, const char *own_path,
                         const char *container_id, hutch_error **err)
{
    struct hutch__path parent = hutch__path(ROOT "/%s%s", hierarchy, own_path);
    /* In a container without a cgroup namespace, only the caller's own cgroup is mounted. */
    if (!exists(parent.text))
        parent = hutch__path(ROOT "/%s", hierarchy);
    if (!exists(parent.text) || cgroup->directory_count == HUTCH_COUNT(cgroup->directories))
        return 0;
    struct hutch__cgroup_directory *directory = &cgroup->directories[cgroup->directory_count++];
    directory->hierarchy = strdup(hierarchy);
    directory->parent = strdup(parent.text);
    directory->path = hutch__text_format("%s/hutch-%s", parent.text, container_id);
    if (!directory->hierarchy || !directory->parent || !directory->path)
        return hutch__fail_memory(err);
    return 0;
}

static int list_directories(struct hutch__cgroup *cgroup, const char *container_id,
                            hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(read_kernel_file(OWN_CGROUPS, &text, err));
    for (char *rest = text.data; rest;) {
        char *fields = strsep(&rest, "\n");
        strsep(&fields, ":");
        const char *controllers = strsep(&fields, ":");
        if (fields)
            HUTCH_TRY(
                add_directory(cgroup, hierarchy_name(controllers), fields, container_id, err));
    }
    return 0;
}

int hutch__cgroup_choose(const struct hutch__identity *identity, const char *container_id,
                         struct hutch__cgroup *out, hutch_error **err)
{
    *out = (struct hutch__cgroup){ .manager = hutch__identity_cgroup_manager(identity),
                                   .is_v2 = hutch__is_cgroup_v2(ROOT) };
    switch (out->manager) {
    case HUTCH_CGROUP_MANAGER_NONE:
        out->remedy = remedy_without_manager();
        return 0;
    case HUTCH_CGROUP_MANAGER_USER_SYSTEMD:
        HUTCH_TRY(place_with_user_systemd(out, container_id, identity->root_uid, err));
        break;
    case HUTCH_CGROUP_MANAGER_SYSTEMD:
        HUTCH_TRY(place_with_systemd(out, container_id, err));
        break;
    case HUTCH_CGROUP_MANAGER_CGROUPFS:
        HUTCH_TRY(list_directories(out, container_id, err));
        if (out->is_v2)
            HUTCH_TRY(place_on_v2(out, container_id, err));
        else
            place_on_v1(out, container_id);
        break;
    }
    return out->location ? 0 : hutch__fail_memory(err);
}

void hutch__cgroup_clear(struct hutch__cgroup *cgroup)
{
    for (size_t i = 0; i < cgroup->directory_count; i++) {
        free(cgroup->directories[i].hierarchy);
        free(cgroup->directories[i].parent);
        free(cgroup->directories[i].path);
    }
    free(cgroup->location);
    *cgroup = (struct hutch__cgroup){ 0 };
}

int hutch__cgroup_check(const struct hutch__call *call, const struct hutch__cgroup *cgroup,
                        const struct hutch__limits *limits, hutch_error **err)
{
    if (limits->cpus > 0 && !cgroup->can_limit_cpu)
        return hutch__engine_refuse(call, err, "cpus", "%s", cgroup->remedy);
    if (limits->memory_bytes && !cgroup->can_limit_memory)
        return hutch__engine_refuse(call, err, "memory", "%s", cgroup->remedy);
    if (limits->pids && !cgroup->can_limit_pids)
        return hutch__engine_refuse(call, err, "pidsLimit", "%s", cgroup->remedy);
    if (limits->memory_bytes && limits->memory_bytes < MEMORY_MIN_BYTES)
        return hutch__engine_refuse(
            call, err, "memory",
            "a sandbox cannot start in so little; give at least %dM (a bare number is bytes)",
            MEMORY_MIN_BYTES >> 20);
    if (limits->pids && limits->pids < PIDS_MIN)
        return hutch__engine_refuse(call, err, "pidsLimit",
                                    "a sandbox cannot start with so few; give at least %d",
                                    PIDS_MIN);
    return 0;
}

json_t *hutch__cgroup_directories_to_json(const struct hutch__cgroup *cgroup)
{
    json_t *paths = json_array();
    for (size_t i = 0; i < cgroup->directory_count; i++) {
        const char *path = cgroup->directories[i].path;
        hutch__json_append(&paths, hutch__json_text(path, strlen(path)));
    }
    return paths;
}

static void kill_members(const char *directory)
{
    HUTCH_AUTO_BUF struct hutch__buf pids = { 0 };
    if (hutch__file_read(hutch__path("%s/cgroup.procs", directory).text, FILE_MAX_BYTES, &pids,
                         NULL) < 0)
        return;
    for (char *rest = pids.data; rest;) {
        long pid = strtol(strsep(&rest, "\n"), NULL, 10);
        if (pid > 0)
            kill((pid_t)pid, SIGKILL);
    }
}

void hutch__cgroup_remove_directories(const json_t *directories)
{
    uint64_t deadline = hutch__now_ms() + REMOVE_TIMEOUT_MS;
    for (size_t i = 0; i < json_array_size(directories); i++) {
        const char *directory = json_string_value(json_array_get(directories, i));
        while (directory && rmdir(directory) < 0 && errno == EBUSY && hutch__now_ms() < deadline) {
            kill_members(directory);
            usleep(1000);
        }
    }
}
