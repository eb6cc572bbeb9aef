/* The usage request reports how much memory and CPU time the sandbox uses, and may use. */
#include <sched.h>

#include "base/clock.h"
#include "programs/guest/core/cgroup.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/proc.h"
#include "programs/guest/requests/table.h"

static void add_process(const struct process *process, void *context)
{
    struct hutch__usage *usage = context;
    clockid_t clock;
    if (clock_getcpuclockid(process->pid, &clock) == 0)
        usage->cpu_us += hutch__clock_us(clock);
    usage->cpu_us += process->reaped_cpu_ticks * TICK_US;

    /* Resident pages that are backed by files belong to the host's cache, and are not counted. */
    char text[128];
    char *next = text;
    proc_read_file(process->pid, "statm", text, sizeof(text));
    enum { TOTAL, RESIDENT, FILE_BACKED, FIELD_COUNT };
    uint64_t pages[FIELD_COUNT];
    for (size_t i = 0; i < HUTCH_COUNT(pages); i++)
        pages[i] = strtoull(next, &next, 10);
    if (pages[RESIDENT] > pages[FILE_BACKED])
        usage->memory_used_bytes +=
            (pages[RESIDENT] - pages[FILE_BACKED]) * (uint64_t)getpagesize();
}

static void measure_usage(struct hutch__usage *usage)
{
    struct cgroup_usage cgroup = cgroup_usage();
    usage->clock_us = hutch__now_us();
    /* A guest that is init sees the sandbox's own cgroup or none. A daemon may see the host's
     * cgroup instead. Without a cgroup that it can rely on, the guest adds up the usage of each
     * process. */
    if (!guest.is_init || !cgroup.charged_bytes || !cgroup.cpu_us) {
        proc_each(add_process, usage);
        return;
    }
    usage->memory_used_bytes =
        cgroup.charged_bytes - HUTCH_MIN(cgroup.charged_bytes, cgroup.inactive_cache_bytes);
    usage->cpu_us = cgroup.cpu_us;
}

static void usage_open(struct stream *stream, struct hutch__reader *parameters)
{
    (void)parameters;
    struct hutch__usage usage = { 0 };
    measure_usage(&usage);
    usage.memory_limit_bytes = cgroup_memory_limit_bytes();
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
        usage.cpu_limit_millicores = (uint32_t)CPU_COUNT(&cpus) * 1000;
    uint64_t millicores = cgroup_limits().millicores;
    if (millicores)
        usage.cpu_limit_millicores = (uint32_t)HUTCH_MIN(usage.cpu_limit_millicores, millicores);
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    hutch__usage_write(&answer, &usage);
    stream_finish(stream, &answer);
}

const struct request_ops usage_request = { .size = sizeof(struct stream),
                                           .allows_idle_stop = true,
                                           .open = usage_open };
