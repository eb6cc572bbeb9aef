#include "engine/embedded/run/cgroup_steps.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

/* systemd rounds a CPU quota down to a whole percent. */
enum { SYSTEMD_QUOTA_STEP_US = 10000 };

static bool has_controller(const struct hutch__cgroup_directory *directory, const char *name)
{
    for (const char *rest = directory->hierarchy; *rest;) {
        size_t length = strcspn(rest, ",");
        if (length == strlen(name) && strncmp(rest, name, length) == 0)
            return true;
        rest += length + (rest[length] == ',');
    }
    return false;
}

bool hutch__cgroup_is_used(const struct hutch__cgroup_directory *directory)
{
    return has_controller(directory, "memory") || has_controller(directory, "pids") ||
           has_controller(directory, "cpu") || has_controller(directory, "cpuacct");
}

static uint64_t quota_us(const struct hutch__limits *limits, uint64_t period_us)
{
    return (uint64_t)(limits->cpus * (double)period_us + 0.5);
}

static void add_v1_directory(const struct hutch__launch_plan *plan,
                             const struct hutch__cgroup_directory *directory,
                             struct hutch__words *steps)
{
    const struct hutch__limits *limits = &plan->limits;
    hutch__words_add(steps, HUTCH_SHIM_JOIN_CGROUP);
    hutch__words_add(steps, "directory=%s", directory->path);
    /* The shim has one thread. Moving just that spares the kernel a wait of many milliseconds. */
    hutch__words_add(steps, "members=tasks");
    if (limits->memory_bytes && has_controller(directory, "memory")) {
        hutch__words_add(steps, "setting=memory.limit_in_bytes %" PRIu64, limits->memory_bytes);
        /* This limits memory and swap together, so the same value leaves no swap. */
        if (plan->cgroup->can_limit_swap)
            hutch__words_add(steps, "setting=memory.memsw.limit_in_bytes %" PRIu64,
                             limits->memory_bytes);
        else
            hutch__words_add(steps, "setting=memory.swappiness 0");
    }
    if (limits->cpus > 0 && has_controller(directory, "cpu")) {
        hutch__words_add(steps, "setting=cpu.cfs_period_us %d", HUTCH_CPU_PERIOD_US);
        hutch__words_add(steps, "setting=cpu.cfs_quota_us %" PRIu64,
                         quota_us(limits, HUTCH_CPU_PERIOD_US));
    }
    if (limits->pids && has_controller(directory, "pids"))
        hutch__words_add(steps, "setting=pids.max %" PRIu64, limits->pids);
}

static void add_v2_directory(const struct hutch__launch_plan *plan, struct hutch__words *steps)
{
    const struct hutch__limits *limits = &plan->limits;
    const struct hutch__cgroup *cgroup = plan->cgroup;
    hutch__words_add(steps, HUTCH_SHIM_JOIN_CGROUP);
    hutch__words_add(steps, "directory=" HUTCH_CGROUP_ROOT "%s", cgroup->location);
    hutch__words_add(steps, "members=cgroup.procs");
    if (cgroup->can_limit_memory)
        hutch__words_add(steps, "enable=+memory");
    if (cgroup->can_limit_pids)
        hutch__words_add(steps, "enable=+pids");
    if (limits->memory_bytes) {
        hutch__words_add(steps, "setting=memory.max %" PRIu64, limits->memory_bytes);
        hutch__words_add(steps, "optional_setting=memory.swap.max 0");
    }
    if (limits->cpus > 0) {
        hutch__words_add(steps, "enable=+cpu");
        hutch__words_add(steps, "setting=cpu.max %" PRIu64 " %d",
                         quota_us(limits, HUTCH_CPU_PERIOD_US), HUTCH_CPU_PERIOD_US);
    }
    if (limits->pids)
        hutch__words_add(steps, "setting=pids.max %" PRIu64, limits->pids);
}

/* Each property is three words for busctl: a name, a type and a value. */
static void add_scope_properties(const struct hutch__launch_plan *plan, struct hutch__words *out)
{
    const struct hutch__limits *limits = &plan->limits;
    bool is_users = plan->cgroup->manager == HUTCH_CGROUP_MANAGER_USER_SYSTEMD;
    hutch__words_split(out, is_users ? "Slice s user.slice" : "Slice s system.slice");
    /* Without Delegate, systemd would stop the whole scope when one command runs out of memory. */
    hutch__words_split(out, "Delegate b true CollectMode s inactive-or-failed");
    if (limits->memory_bytes) {
        hutch__words_split(out, "MemorySwapMax t 0 MemoryMax t");
        hutch__words_add(out, "%" PRIu64, limits->memory_bytes);
    }
    if (limits->cpus > 0) {
        uint64_t steps =
            (quota_us(limits, 1000000) + SYSTEMD_QUOTA_STEP_US - 1) / SYSTEMD_QUOTA_STEP_US;
        hutch__words_split(out, "CPUQuotaPerSecUSec t");
        hutch__words_add(out, "%" PRIu64, steps * SYSTEMD_QUOTA_STEP_US);
    }
    if (limits->pids) {
        hutch__words_split(out, "TasksMax t");
        hutch__words_add(out, "%" PRIu64, limits->pids);
    }
}

/* systemd removes a scope a moment after its last process has gone, so each boot has its own name.
 */
static void add_scope(const struct hutch__call *call, const struct hutch__launch_plan *plan,
                      struct hutch__words *steps)
{
    char unit[128];
    snprintf(unit, sizeof(unit), "hutch-%.64s-%" PRIx64 ".scope", plan->boot->container->id,
             hutch__now_us());
    struct hutch__path busctl = { .text = "busctl" };
    hutch__path_find_program("busctl", &busctl);
    HUTCH_AUTO_WORDS(properties);
    add_scope_properties(plan, &properties);

    HUTCH_AUTO_WORDS(command);
    hutch__words_add(&command, "%s", busctl.text);
    bool is_users = plan->cgroup->manager == HUTCH_CGROUP_MANAGER_USER_SYSTEMD;
    hutch__words_add(&command, "%s", is_users ? "--user" : "--system");
    hutch__words_split(&command, "--quiet call org.freedesktop.systemd1 /org/freedesktop/systemd1 "
                                 "org.freedesktop.systemd1.Manager StartTransientUnit "
                                 "ssa(sv)a(sa(sv))");
    hutch__words_add(&command, "%s", unit);
    hutch__words_add(&command, "fail");
    hutch__words_add(&command, "%zu", properties.count / 3 + 1);
    hutch__words_extend(&command, &properties);
    hutch__words_split(&command, "PIDs au 1 " HUTCH_SHIM_OWN_PID " 0");

    hutch__words_add(steps, HUTCH_SHIM_JOIN_SCOPE);
    hutch__words_add(steps, "unit=%s", unit);
    hutch__words_add(steps, "timeout_ms=%" PRIu64, call->timeout_ms / 2);
    hutch__words_extend_with_prefix(steps, "word=", &command);
}

void hutch__cgroup_write_steps(const struct hutch__call *call,
                               const struct hutch__launch_plan *plan, struct hutch__words *steps)
{
    const struct hutch__cgroup *cgroup = plan->cgroup;
    if (cgroup->manager == HUTCH_CGROUP_MANAGER_NONE)
        return;
    if (cgroup->manager != HUTCH_CGROUP_MANAGER_CGROUPFS) {
        add_scope(call, plan, steps);
    } else if (cgroup->is_v2) {
        add_v2_directory(plan, steps);
    } else {
        for (size_t i = 0; i < cgroup->directory_count; i++)
            if (hutch__cgroup_is_used(&cgroup->directories[i]))
                add_v1_directory(plan, &cgroup->directories[i], steps);
    }
}
