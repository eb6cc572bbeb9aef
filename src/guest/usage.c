#include "guest/usage.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "guest/processes.h"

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

/* The first two numbers of a cgroup's file; 0 for what is missing or "max". */
static uint64_t read_limit(const char *name, uint64_t *second)
{
    char text[96];
    snprintf(text, sizeof(text), "/sys/fs/cgroup/%s", name);
    HUTCH_AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
    memset(text, 0, sizeof(text));
    char *rest = text;
    uint64_t first = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && *text != '-'
                         ? strtoull(text, &rest, 10)
                         : 0;
    if (second)
        *second = strtoull(rest, NULL, 10);
    return first;
}

uint64_t usage_memory_limit_bytes(void)
{
    struct sysinfo system = { 0 };
    sysinfo(&system);
    uint64_t installed = (uint64_t)system.totalram * system.mem_unit;
    uint64_t limit =
        read_limit("memory.max", NULL) | read_limit("memory/memory.limit_in_bytes", NULL);
    return limit ? HUTCH_MIN(installed, limit) : installed;
}

static void apply_cpu_limit(struct hutch__usage *usage)
{
    uint64_t period;
    uint64_t quota = read_limit("cpu.max", &period) | read_limit("cpu/cpu.cfs_quota_us", NULL);
    period |= read_limit("cpu/cpu.cfs_period_us", NULL);
    if (quota && period)
        usage->cpu_limit_millicores =
            (uint32_t)HUTCH_MIN(usage->cpu_limit_millicores, quota * 1000 / period);
}

static void usage_answer(struct stream *stream, struct hutch__reader *parameters)
{
    (void)parameters;
    struct hutch__usage usage = { .clock_us = hutch__now_us() };
    processes_each(add_process, &usage);
    usage.memory_limit_bytes = usage_memory_limit_bytes();
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
        usage.cpu_limit_millicores = (uint32_t)CPU_COUNT(&cpus) * 1000;
    apply_cpu_limit(&usage);
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    hutch__usage_write(&answer, &usage);
    stream_finish(stream, &answer);
}

const struct request_ops usage_request = { .size = sizeof(struct stream), .open = usage_answer };
