#include "programs/guest/requests/usage.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "programs/guest/core/defaults.h"
#include "programs/guest/process/processes.h"

static int oom_events_fd = -1;

void usage_init(void)
{
    static const char *const files[] = { "/sys/fs/cgroup/memory.events",
                                         "/sys/fs/cgroup/memory/memory.oom_control" };
    for (size_t i = 0; i < HUTCH_COUNT(files) && oom_events_fd < 0; i++)
        oom_events_fd = open(files[i], O_RDONLY | O_CLOEXEC);
}

uint64_t usage_oom_kills(void)
{
    static const char key[] = "\noom_kill ";
    char text[256] = "";
    if (oom_events_fd < 0 || pread(oom_events_fd, text, sizeof(text) - 1, 0) <= 0)
        return 0;
    const char *line = strstr(text, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static void add_process(const struct process *process, void *context)
{
    struct hutch__usage *usage = context;
    clockid_t clock;
    if (clock_getcpuclockid(process->pid, &clock) == 0)
        usage->cpu_us += hutch__clock_us(clock);
    usage->cpu_us += process->reaped_cpu_ticks * TICK_US;

    /* Pages in total, resident, and of those backed by files, which the host's cache holds. */
    char text[128];
    char *next = text;
    process_read(process->pid, "statm", text, sizeof(text));
    uint64_t pages[3];
    for (size_t i = 0; i < HUTCH_COUNT(pages); i++)
        pages[i] = strtoull(next, &next, 10);
    if (pages[1] > pages[2])
        usage->memory_used_bytes += (pages[1] - pages[2]) * (uint64_t)getpagesize();
}

/* The number after `key` in a file of the cgroup; 0 for what is missing or unlimited. */
static uint64_t read_number(const char *name, const char *key)
{
    char text[4096];
    snprintf(text, sizeof(text), "/sys/fs/cgroup/%s", name);
    HUTCH_AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);
    text[got > 0 ? got : 0] = '\0';
    const char *found = strstr(text, key);
    return found && found[strlen(key)] != '-' ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* Of each pair of files, one version of cgroups has the first and the other the second. */
struct limits usage_limits(void)
{
    uint64_t quota = read_number("cpu.max", "") | read_number("cpu/cpu.cfs_quota_us", "");
    uint64_t period = read_number("cpu.max", " ") | read_number("cpu/cpu.cfs_period_us", "");
    return (struct limits){
        .memory_bytes =
            read_number("memory.max", "") | read_number("memory/memory.limit_in_bytes", ""),
        .millicores = period ? quota * 1000 / period : 0,
        .pids = read_number("pids.max", "") | read_number("pids/pids.max", ""),
    };
}

uint64_t usage_memory_limit_bytes(void)
{
    struct sysinfo system = { 0 };
    sysinfo(&system);
    uint64_t installed = (uint64_t)system.totalram * system.mem_unit;
    uint64_t limit = usage_limits().memory_bytes;
    return limit ? HUTCH_MIN(installed, limit) : installed;
}

/* An init sees its own cgroup or none, where another guest may be shown the host's. */
static void measure(struct hutch__usage *usage)
{
    uint64_t charged =
        read_number("memory.current", "") | read_number("memory/memory.usage_in_bytes", "");
    uint64_t idle_cache = read_number("memory.stat", "\ninactive_file ") |
                          read_number("memory/memory.stat", "\ntotal_inactive_file ");
    uint64_t cpu_us =
        read_number("cpu.stat", "usage_usec ") | read_number("cpuacct/cpuacct.usage", "") / 1000;
    usage->clock_us = hutch__now_us();
    if (!defaults.is_init || !charged || !cpu_us) {
        processes_each(add_process, usage);
        return;
    }
    usage->memory_used_bytes = charged - HUTCH_MIN(charged, idle_cache);
    usage->cpu_us = cpu_us;
}

static void usage_answer(struct stream *stream, struct hutch__reader *parameters)
{
    (void)parameters;
    struct hutch__usage usage = { 0 };
    measure(&usage);
    usage.memory_limit_bytes = usage_memory_limit_bytes();
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
        usage.cpu_limit_millicores = (uint32_t)CPU_COUNT(&cpus) * 1000;
    uint64_t millicores = usage_limits().millicores;
    if (millicores)
        usage.cpu_limit_millicores = (uint32_t)HUTCH_MIN(usage.cpu_limit_millicores, millicores);
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    hutch__usage_write(&answer, &usage);
    stream_finish(stream, &answer);
}

const struct request_ops usage_request = { .size = sizeof(struct stream),
                                           .is_passive = true,
                                           .open = usage_answer };
