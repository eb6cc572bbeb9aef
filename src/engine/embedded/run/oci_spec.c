#include "engine/embedded/run/oci_spec.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "config/capabilities.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/run/mounts.h"
#include "engine/embedded/store/base_layer.h"
#include "engine/embedded/store/layout.h"
#include "wire/attach.h"
#include "wire/setup.h"

/* Docker's, less NET_RAW and MKNOD. */
static const char *const default_capabilities[] = {
    "AUDIT_WRITE",      "CHOWN",   "DAC_OVERRIDE", "FOWNER",  "FSETID", "KILL",
    "NET_BIND_SERVICE", "SETFCAP", "SETGID",       "SETPCAP", "SETUID", "SYS_CHROOT",
};

/* The guest installs the system call filter itself. */
static const char isolation[] =
    "{\"namespaces\": [{\"type\": \"pid\"}, {\"type\": \"ipc\"},"
    "                  {\"type\": \"uts\"}, {\"type\": \"mount\"}, {\"type\": \"cgroup\"}],"
    " \"maskedPaths\": [\"/proc/acpi\", \"/proc/asound\", \"/proc/interrupts\", \"/proc/kcore\","
    "                   \"/proc/keys\", \"/proc/latency_stats\", \"/proc/sched_debug\","
    "                   \"/proc/scsi\", \"/proc/timer_list\", \"/proc/timer_stats\","
    "                   \"/sys/devices/virtual/powercap\", \"/sys/firmware\"],"
    " \"readonlyPaths\": [\"/proc/bus\", \"/proc/fs\", \"/proc/irq\", \"/proc/sys\","
    "                     \"/proc/sysrq-trigger\"]}";

/* A user namespace has all that the kernel knows; root has only its own bounding set. */
static uint64_t grantable_capabilities(void)
{
    uint64_t grantable = 0;
    for (unsigned number = 0; hutch__capability_name(number); number++)
        if (prctl(PR_CAPBSET_READ, (unsigned long)number) >= (geteuid() == 0 ? 1 : 0))
            grantable |= 1ULL << number;
    return grantable;
}

/* `all` says whether the list has ALL, which adds nothing to the result. */
static uint64_t named_capabilities(const json_t *config, const char *key, bool *all)
{
    uint64_t named = 0;
    *all = false;
    size_t i;
    json_t *name;
    json_array_foreach(json_object_get(config, key), i, name) {
        uint64_t bits = json_is_string(name) ? hutch__capability_bits(json_string_value(name)) : 0;
        *all |= bits == UINT64_MAX;
        named |= bits == UINT64_MAX ? 0 : bits;
    }
    return named;
}

uint64_t hutch__oci_spec_capabilities(const json_t *config)
{
    bool add_all;
    bool drop_all;
    uint64_t held = named_capabilities(config, "capAdd", &add_all);
    uint64_t dropped = named_capabilities(config, "capDrop", &drop_all);
    for (size_t i = 0; !drop_all && i < HUTCH_COUNT(default_capabilities); i++)
        held |= hutch__capability_bits(default_capabilities[i]);
    return (add_all ? UINT64_MAX : held) & ~dropped & grantable_capabilities();
}

int hutch__oci_spec_check(const struct hutch__call *call, hutch_error **err)
{
    bool all;
    uint64_t lacking =
        named_capabilities(call->options, "capAdd", &all) & ~grantable_capabilities();
    if (lacking)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the embedded engine cannot honour option 'capAdd': this process lacks "
                           "%s itself; remove it",
                           hutch__capability_name((unsigned)__builtin_ctzll(lacking)));
    if (hutch__json_flag(call->options, "virtualization") &&
        access(HUTCH_KVM_DEVICE, R_OK | W_OK) < 0)
        return hutch__refuse(
            call, "virtualization",
            errno == ENOENT
                ? "this machine has no /dev/kvm; enable virtualization in its firmware or its own "
                  "hypervisor"
                : "you may not use /dev/kvm; as root, run `setfacl -m u:USER:rw /dev/kvm`",
            err);
    return hutch__mounts_check(call, err);
}

static json_t *capability_list(uint64_t capabilities)
{
    json_auto_t *list = json_array();
    for (unsigned number = 0; hutch__capability_name(number); number++)
        if (capabilities >> number & 1 &&
            json_array_append_new(list, json_sprintf("CAP_%s", hutch__capability_name(number))) < 0)
            return NULL;
    return HUTCH_TAKE(list);
}

static json_t *guest_process(const json_t *config)
{
    json_auto_t *held =
        capability_list(hutch__oci_spec_capabilities(config) | HUTCH_GUEST_CAPABILITIES);
    /* With HOME given, the runtime does not read the sandbox's /etc/passwd. */
    return json_pack("{s{sisi} s[ss] s[s] ss sb s{sOsOsO}}", "user", "uid", 0, "gid", 0, "args",
                     HUTCH_GUEST_MOUNT "/guest", "init", "env", "HOME=/", "cwd", "/",
                     "noNewPrivileges", true, "capabilities", "bounding", held, "effective", held,
                     "permitted", held);
}

static int add_kvm(json_t *section, json_t *device_rules)
{
    struct stat status = { 0 };
    stat(HUTCH_KVM_DEVICE, &status);
    int high = (int)major(status.st_rdev);
    int low = (int)minor(status.st_rdev);
    return json_object_set_new(section, "devices",
                               json_pack("[{ss ss si si si}]", "path", HUTCH_KVM_DEVICE, "type",
                                         "c", "major", high, "minor", low, "fileMode", 0666)) |
           json_array_append_new(device_rules,
                                 json_pack("{sb ss si si ss}", "allow", true, "type", "c", "major",
                                           high, "minor", low, "access", "rw"));
}

static json_t *linux_section(const json_t *config, const struct hutch__cgroup *cgroup)
{
    json_auto_t *section = json_loads(isolation, 0, NULL);
    json_auto_t *device_rules = json_pack("[{sbss}]", "allow", false, "access", "rwm");
    int r = 0;
    /* For outbound traffic the shim has made one, so that slirp4netns starts beside the runtime. */
    if (hutch__network_mode(config) == HUTCH_NETWORK_NONE)
        r |= json_array_append_new(json_object_get(section, "namespaces"),
                                   json_pack("{ss}", "type", "network"));
    if (hutch__json_flag(config, "virtualization"))
        r |= add_kvm(section, device_rules);
    if (*cgroup->path.text)
        r |= json_object_update_new(section, json_pack("{ssso}", "cgroupsPath", cgroup->path.text,
                                                       "resources",
                                                       hutch__cgroup_resources(cgroup, config)));
    if (geteuid() == 0)
        r |= json_object_set(json_object_get(section, "resources"), "devices", device_rules);
    return r < 0 ? NULL : HUTCH_TAKE(section);
}

int hutch__oci_spec_write(const struct hutch__call *call, const struct hutch__container *container,
                          const struct hutch__cgroup *cgroup, hutch_error **err)
{
    const json_t *config = json_object_get(container->manifest, "config");
    json_t *mounts = NULL;
    HUTCH_TRY(hutch__mounts_list(call, container, *cgroup->path.text, &mounts, err));
    json_auto_t *spec =
        json_pack("{ss ss s{sssb} so so so}", "ociVersion", "1.0.2", "hostname",
                  hutch__path(HUTCH_HOSTNAME_FORMAT, container->name).text, "root", "path",
                  "rootfs", "readonly", hutch__json_flag(config, "readonlyRootfs"), "process",
                  guest_process(config), "mounts", mounts, "linux", linux_section(config, cgroup));
    return hutch__json_save(hutch__container_path(call, container->name, "config.json").text, spec,
                            err);
}
