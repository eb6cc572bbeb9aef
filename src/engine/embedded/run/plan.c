#include "engine/embedded/run/plan.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "config/capabilities.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/store/generated_layers.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/owners.h"
#include "engine/embedded/store/owners/swapped_layers.h"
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

/* A user namespace can mount proc or sysfs only where an uncovered one is mounted already, so the
 * option `nested` needs both lists empty. The files that matter are still only the host root's. */
static const char *const no_paths[] = { NULL };

/* A user namespace has all of these, and every kernel that hutch runs on knows them all. */
static uint64_t all_capabilities(void)
{
    uint64_t all = 0;
    for (unsigned number = 0; hutch__capability_name(number); number++)
        all |= 1ULL << number;
    return all;
}

static uint64_t wanted_capabilities(const struct hutch__spec *spec)
{
    uint64_t wanted = spec->added_capabilities.bits;
    if (spec->added_capabilities.has_all)
        wanted = all_capabilities();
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

int hutch__launch_plan_check(const struct hutch__call *call, hutch_error **err)
{
    if (call->spec->sudo && call->spec->image.is_host)
        return hutch__engine_refuse(call, err, "sudo",
                                    "the host image's programs do not belong to the sandbox's "
                                    "root; use another image, or set `user` to root");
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

static int plan_ids(struct hutch__launch_plan *plan, const struct hutch__call *call,
                    hutch_error **err)
{
    const struct hutch__embedded_boot *boot = plan->boot;
    struct hutch__subordinate_ids ids;
    HUTCH_TRY(hutch__identity_find_subordinate_ids(&boot->identity, &ids, err));
    HUTCH_TRY(hutch__id_maps_for_container(&boot->identity, &ids, boot->container->id,
                                           &plan->id_maps, err));
    struct hutch__ids caller = hutch__owners_caller(boot->container);
    if (caller.uid == 0)
        return 0;
    plan->id_maps = hutch__id_maps_swap(&plan->id_maps, (struct hutch__ids){ 0 }, caller);
    plan->swapped_ids = hutch__swapped_ids(boot->container);
    if (!boot->identity.is_rootless || (plan->swapped_ids.uid && ids.has_one_id))
        return hutch__fail(err, HUTCH_ESTATE,
                           "its files need the ids of the user who created it; start it as that "
                           "user, with the same ranges in /etc/subuid and /etc/subgid");
    if (plan->swapped_ids.uid)
        return 0;
    plan->guest_ids = caller;
    if (!call->spec->runtime && !boot->spec->sudo)
        return 0;
    return hutch__engine_refuse(call, err, boot->spec->sudo ? "sudo" : "runtime",
                                "the sandbox has no root beside its user; give your account a "
                                "range in /etc/subuid and /etc/subgid and create it again from a "
                                "new pull after `hutch images rm`, or set `user` to root");
}

static void plan_privileges(struct hutch__launch_plan *plan)
{
    const struct hutch__spec *spec = plan->boot->spec;
    plan->no_new_privileges = !spec->sudo;
    plan->command_capabilities = wanted_capabilities(spec);
    plan->guest_capabilities = plan->command_capabilities | HUTCH_GUEST_CAPABILITIES;
    if (spec->sudo)
        plan->guest_capabilities |= HUTCH_CAP(SYS_ADMIN);
}

static int plan_mounts(struct hutch__launch_plan *plan, const struct hutch__call *call,
                       hutch_error **err)
{
    const struct hutch__embedded_boot *boot = plan->boot;
    plan->read_only_root = boot->spec->read_only_root;
    plan->masked_paths = boot->spec->nested ? no_paths : masked_paths;
    plan->read_only_paths = boot->spec->nested ? no_paths : read_only_paths;
    const struct hutch__mount_inputs inputs = {
        .call = call,
        .container = boot->container,
        .spec = boot->spec,
        .identity = &boot->identity,
        .host_layer = boot->host_layer.name,
        .id_maps = &plan->id_maps,
        .swapped_ids = plan->swapped_ids,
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

    HUTCH_TRY(plan_ids(plan, call, err));
    plan_privileges(plan);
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
