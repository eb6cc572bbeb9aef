/* If memory runs out, each function here returns NULL or false. jansson's functions fail when they
 * are given NULL, so the failure propagates to hutch__oci_config_render(). */
#include "engine/embedded/run/oci_config.h"

#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "config/capabilities.h"
#include "wire/attach.h"
#include "wire/setup.h"

static const struct {
    int flag;
    const char *type;
} namespace_types[] = {
    { CLONE_NEWPID, "pid" },  { CLONE_NEWIPC, "ipc" },       { CLONE_NEWUTS, "uts" },
    { CLONE_NEWNS, "mount" }, { CLONE_NEWCGROUP, "cgroup" },
};

static const struct {
    unsigned flag;
    const char *option;
} mount_options[] = {
    { HUTCH_MOUNT_FLAG_BIND, "rbind" },    { HUTCH_MOUNT_FLAG_BIND, "rprivate" },
    { HUTCH_MOUNT_FLAG_NOSUID, "nosuid" }, { HUTCH_MOUNT_FLAG_NOEXEC, "noexec" },
    { HUTCH_MOUNT_FLAG_NODEV, "nodev" },   { HUTCH_MOUNT_FLAG_STRICTATIME, "strictatime" },
    { HUTCH_MOUNT_FLAG_READ_ONLY, "ro" },  { HUTCH_MOUNT_FLAG_READ_ONLY_BELOW, "rro" },
};

/* append() and set() take ownership of `value`. */
static bool append(json_t *array, json_t *value)
{
    return json_array_append_new(array, value) == 0;
}

static bool set(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new(object, key, value) == 0;
}

static json_t *render_paths(const char *const *paths)
{
    json_auto_t *list = json_array();
    for (size_t i = 0; paths[i]; i++)
        if (!append(list, json_string(paths[i])))
            return NULL;
    return HUTCH_TAKE(list);
}

static json_t *render_capabilities(uint64_t capabilities)
{
    json_auto_t *list = json_array();
    for (unsigned number = 0; hutch__capability_name(number); number++) {
        bool is_held = capabilities & (1ULL << number);
        if (is_held && !append(list, json_sprintf("CAP_%s", hutch__capability_name(number))))
            return NULL;
    }
    return HUTCH_TAKE(list);
}

static json_t *render_process(const struct hutch__launch_plan *plan)
{
    json_auto_t *held = render_capabilities(plan->guest_capabilities);
    /* Without HOME, the runtime would look the home directory up in the sandbox's /etc/passwd,
     * which a command may have changed. */
    /* clang-format off */
    return json_pack("{s{sisi} s[ss] s[s] ss sb s{sOsOsO}}",
                     "user", "uid", 0, "gid", 0,
                     "args", HUTCH_GUEST_MOUNT "/guest", "init",
                     "env", "HOME=/",
                     "cwd", "/",
                     "noNewPrivileges", plan->no_new_privileges,
                     "capabilities", "bounding", held, "effective", held, "permitted", held);
    /* clang-format on */
}

static json_t *render_mount_options(const struct hutch__planned_mount *mount)
{
    json_auto_t *options = json_array();
    for (size_t i = 0; i < HUTCH_COUNT(mount_options); i++) {
        bool is_set = mount->flags & mount_options[i].flag;
        if (is_set && !append(options, json_string(mount_options[i].option)))
            return NULL;
    }
    char data[sizeof(mount->data)];
    memcpy(data, mount->data, sizeof(data));
    for (char *rest = data; rest && *rest;)
        if (!append(options, json_string(strsep(&rest, ","))))
            return NULL;
    return HUTCH_TAKE(options);
}

static json_t *render_source(const struct hutch__planned_mount *mount)
{
    bool is_staged = mount->flags & HUTCH_MOUNT_FLAG_BIND && mount->source[0] != '/';
    return json_sprintf("%s%s", is_staged ? HUTCH_SHIM_PUBLIC_STAGE "/" : "", mount->source);
}

static json_t *render_mounts(const struct hutch__mount_plan *mounts)
{
    json_auto_t *list = json_array();
    for (size_t i = 0; i < mounts->inside_count; i++) {
        const struct hutch__planned_mount *mount = &mounts->inside[i];
        json_t *entry =
            json_pack("{ss ss so so}", "destination", mount->target, "type", mount->type, "source",
                      render_source(mount), "options", render_mount_options(mount));
        if (!append(list, entry))
            return NULL;
    }
    return HUTCH_TAKE(list);
}

static json_t *render_namespaces(int namespaces)
{
    json_auto_t *list = json_pack("[{ss ss}]", "type", "user", "path",
                                  HUTCH_SHIM_PUBLIC_STAGE "/" HUTCH_SHIM_STAGED_USER_NAMESPACE);
    for (size_t i = 0; i < HUTCH_COUNT(namespace_types); i++) {
        bool is_new = namespaces & namespace_types[i].flag;
        if (is_new && !append(list, json_pack("{ss}", "type", namespace_types[i].type)))
            return NULL;
    }
    return HUTCH_TAKE(list);
}

/* The user namespace has its maps already, but a runtime needs them to find out who root is. */
static json_t *render_id_map(const struct hutch__id_map *map)
{
    json_auto_t *list = json_array();
    for (size_t i = 0; i < map->count; i++) {
        const struct hutch__id_extent *extent = &map->extents[i];
        if (!append(list,
                    json_pack("{sI sI sI}", "containerID", (json_int_t)extent->inside, "hostID",
                              (json_int_t)extent->outside, "size", (json_int_t)extent->count)))
            return NULL;
    }
    return HUTCH_TAKE(list);
}

/* A runtime's cgroup denies all devices but the usual ones, unless a rule allows them. */
static json_t *render_kvm_rule(void)
{
    struct stat status = { 0 };
    stat(HUTCH_KVM_DEVICE, &status);
    return json_pack("[{sb ss si si ss}]", "allow", true, "type", "c", "major",
                     (int)major(status.st_rdev), "minor", (int)minor(status.st_rdev), "access",
                     "rw");
}

/* The container is also kept out of swap. "swap" limits memory and swap together, so the same value
 * as "limit" leaves no swap. If the cgroup cannot limit swap, a "swappiness" of 0 is used. */
static json_t *render_memory_limit(const struct hutch__launch_plan *plan)
{
    json_int_t bytes = (json_int_t)plan->limits.memory_bytes;
    if (plan->cgroup->can_limit_swap)
        return json_pack("{sI sI}", "limit", bytes, "swap", bytes);
    return json_pack("{sI si}", "limit", bytes, "swappiness", 0);
}

static json_t *render_resources(const struct hutch__launch_plan *plan)
{
    json_auto_t *resources = json_object();
    if (plan->limits.memory_bytes && !set(resources, "memory", render_memory_limit(plan)))
        return NULL;
    json_int_t quota_us = (json_int_t)(plan->limits.cpus * HUTCH_CPU_PERIOD_US + 0.5);
    if (quota_us && !set(resources, "cpu",
                         json_pack("{sI si}", "quota", quota_us, "period", HUTCH_CPU_PERIOD_US)))
        return NULL;
    json_int_t pids = (json_int_t)plan->limits.pids;
    if (pids && !set(resources, "pids", json_pack("{sI}", "limit", pids)))
        return NULL;
    bool needs_kvm_rule = plan->boot->spec->virtualization && plan->boot->identity.is_host_root;
    if (needs_kvm_rule && !set(resources, "devices", render_kvm_rule()))
        return NULL;
    return HUTCH_TAKE(resources);
}

static json_t *render_linux(const struct hutch__launch_plan *plan)
{
    json_auto_t *section = json_object();
    if (!set(section, "namespaces", render_namespaces(plan->namespaces)) ||
        !set(section, "uidMappings", render_id_map(&plan->id_maps.users)) ||
        !set(section, "gidMappings", render_id_map(&plan->id_maps.groups)) ||
        !set(section, "maskedPaths", render_paths(plan->masked_paths)) ||
        !set(section, "readonlyPaths", render_paths(plan->read_only_paths)))
        return NULL;
    if (plan->cgroup->manager == HUTCH_CGROUP_MANAGER_NONE)
        return HUTCH_TAKE(section);
    if (!set(section, "cgroupsPath", json_string(plan->cgroup->location)) ||
        !set(section, "resources", render_resources(plan)))
        return NULL;
    return HUTCH_TAKE(section);
}

json_t *hutch__oci_config_render(const struct hutch__launch_plan *plan)
{
    /* clang-format off */
    return json_pack("{ss ss s{sssb} so so so}",
                     "ociVersion", "1.0.2",
                     "hostname", plan->hostname,
                     "root", "path", HUTCH_SHIM_PUBLIC_STAGE "/" HUTCH_SHIM_STAGED_ROOT,
                     "readonly", plan->read_only_root,
                     "process", render_process(plan),
                     "mounts", render_mounts(&plan->mounts),
                     "linux", render_linux(plan));
    /* clang-format on */
}
