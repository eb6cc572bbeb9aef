#include "engine/embedded/run/plan.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "config/capabilities.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/store/generated_layers.h"
#include "engine/embedded/store/layout.h"
#include "wire/setup.h"

/* These are Docker's defaults, without NET_RAW and MKNOD. */
static const char *const default_capabilities[] = {
    "AUDIT_WRITE",      "CHOWN",   "DAC_OVERRIDE", "FOWNER",  "FSETID", "KILL",
    "NET_BIND_SERVICE", "SETFCAP", "SETGID",       "SETPCAP", "SETUID", "SYS_CHROOT",
};

static const char *const masked_paths[] = {
    "/proc/acpi",
    "/proc/asound",
    "/proc/interrupts",
    "/proc/kcore",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/proc/timer_list",
    "/proc/timer_stats",
    "/sys/devices/virtual/powercap",
    "/sys/firmware",
    NULL,
};

static const char *const read_only_paths[] = {
    "/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger", NULL,
};

/* A new user namespace has every capability that the kernel knows. The host's root has only those
 * in its own bounding set. */
static uint64_t grantable_capabilities(const struct hutch__identity *identity)
{
    uint64_t grantable = 0;
    for (unsigned number = 0; hutch__capability_name(number); number++) {
        int answer = prctl(PR_CAPBSET_READ, (unsigned long)number);
        bool is_known = answer >= 0;
        bool is_in_bounding_set = answer == 1;
        if (is_in_bounding_set || (is_known && identity->has_user_namespace))
            grantable |= 1ULL << number;
    }
    return grantable;
}

static uint64_t wanted_capabilities(const struct hutch__spec *spec)
{
    uint64_t wanted = spec->added_capabilities.bits;
    if (spec->added_capabilities.has_all)
        wanted = UINT64_MAX;
    if (!spec->dropped_capabilities.has_all)
        for (size_t i = 0; i < HUTCH_COUNT(default_capabilities); i++)
            wanted |= hutch__capability_bits(default_capabilities[i]);
    return wanted & ~spec->dropped_capabilities.bits;
}

static int check_kvm(const struct hutch__call *call, hutch_error **err)
{
    if (access(HUTCH_KVM_DEVICE, R_OK | W_OK) == 0)
        return 0;
    if (errno == ENOENT)
        return hutch__engine_refuse(call, err, "virtualization",
                                    "this machine has no /dev/kvm; enable virtualization in its "
                                    "firmware or its own hypervisor");
    return hutch__engine_refuse(
        call, err, "virtualization",
        "you may not use /dev/kvm; as root, run `setfacl -m u:USER:rw /dev/kvm`");
}

int hutch__launch_plan_check(const struct hutch__call *call, const struct hutch__identity *identity,
                             hutch_error **err)
{
    uint64_t lacking = call->spec->added_capabilities.bits & ~grantable_capabilities(identity);
    if (lacking) {
        unsigned first_lacking = (unsigned)__builtin_ctzll(lacking);
        return hutch__engine_refuse(call, err, "capAdd", "this process lacks %s itself; remove it",
                                    hutch__capability_name(first_lacking));
    }
    if (call->spec->virtualization)
        HUTCH_TRY(check_kvm(call, err));
    return hutch__mounts_check(call, err);
}

static void plan_namespaces(struct hutch__launch_plan *plan)
{
    const struct hutch__network_spec *network = &plan->boot->spec->network;
    plan->namespaces = CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWNS | CLONE_NEWCGROUP;
    /* The shim makes the network namespace, so that it can set that up, and so that slirp4netns can
     * start at the same time as the runner. */
    if (network->kind == HUTCH_NETWORK_KIND_DEFAULT)
        hutch__network_write_command(plan->boot->spec, &plan->network_helper);
    else
        plan->has_unserved_network = network->kind != HUTCH_NETWORK_KIND_HOST;
}

static void plan_devices(struct hutch__launch_plan *plan)
{
    /* Only the host's root can set the rules of a device cgroup. */
    plan->denies_other_devices = !plan->boot->identity.has_user_namespace;
    if (!plan->boot->spec->virtualization)
        return;
    struct stat status = { 0 };
    stat(HUTCH_KVM_DEVICE, &status);
    plan->devices[plan->device_count++] = (struct hutch__planned_device){
        .path = HUTCH_KVM_DEVICE, .major = major(status.st_rdev), .minor = minor(status.st_rdev)
    };
}

static int plan_mounts(struct hutch__launch_plan *plan, const struct hutch__call *call,
                       hutch_error **err)
{
    const struct hutch__embedded_boot *boot = plan->boot;
    plan->read_only_root = boot->spec->read_only_root;
    plan->masked_paths = masked_paths;
    plan->read_only_paths = read_only_paths;
    const struct hutch__mount_inputs inputs = {
        .call = call,
        .container = boot->container,
        .spec = boot->spec,
        .identity = &boot->identity,
        .has_cgroup = plan->cgroup->manager != HUTCH_CGROUP_MANAGER_NONE,
        /* A volatile overlay can lose data in a crash. That is acceptable only for a boot that ends
         * with its owner, because that sandbox's files are not meant to last. */
        .is_volatile = boot->is_owned,
    };
    return hutch__mount_plan_init(&plan->mounts, &inputs, err);
}

int hutch__launch_plan_init(struct hutch__launch_plan *plan, const struct hutch__call *call,
                            const struct hutch__embedded_boot *boot,
                            const struct hutch__cgroup *cgroup, hutch_error **err)
{
    const char *name = boot->container->name;
    *plan = (struct hutch__launch_plan){ .boot = boot, .cgroup = cgroup };
    plan->directory = strdup(hutch__container_path(call, name, "").text);
    snprintf(plan->hostname, sizeof(plan->hostname), HUTCH_HOSTNAME_FORMAT, name);
    HUTCH_TRY(hutch__network_write_fence(boot->container, boot->spec, &plan->fence, err));
    plan_namespaces(plan);
    if (!plan->directory || plan->network_helper.bytes.failed || plan->fence.bytes.failed)
        return hutch__fail_memory(err);

    plan->command_capabilities =
        wanted_capabilities(boot->spec) & grantable_capabilities(&boot->identity);
    plan->guest_capabilities = plan->command_capabilities | HUTCH_GUEST_CAPABILITIES;
    plan->bounding_capabilities = plan->guest_capabilities;
    /* Linux refuses to run `ping` unless its file capability is in the bounding set, and the guest
     * cannot remove that from a read-only file. No program can gain the capability from there,
     * since all run with "no new privileges". */
    bool has_read_only_programs = boot->spec->image.is_host || boot->spec->read_only_root;
    if (has_read_only_programs && !boot->spec->dropped_capabilities.has_all)
        plan->bounding_capabilities |= HUTCH_CAP(NET_RAW) & ~boot->spec->dropped_capabilities.bits &
                                       grantable_capabilities(&boot->identity);
    plan_devices(plan);
    plan->limits = boot->spec->limits;
    if (!plan->limits.pids && cgroup->can_limit_pids)
        plan->limits.pids = HUTCH_DEFAULT_PIDS_LIMIT;
    return plan_mounts(plan, call, err);
}

void hutch__launch_plan_clear(struct hutch__launch_plan *plan)
{
    free(HUTCH_TAKE(plan->directory));
    hutch__words_clear(&plan->network_helper);
    hutch__words_clear(&plan->fence);
    hutch__mount_plan_clear(&plan->mounts);
}
