#include "programs/guest/core/cgroup.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/cleanup.h"

/* This file is read for every command, so it stays open. */
static int oom_events_fd = -1;

void cgroup_init(void)
{
    static const char *const files[] = { "/sys/fs/cgroup/memory.events",
                                         "/sys/fs/cgroup/memory/memory.oom_control" };
    for (size_t i = 0; i < HUTCH_COUNT(files) && oom_events_fd < 0; i++)
        oom_events_fd = open(files[i], O_RDONLY | O_CLOEXEC);
}

uint64_t cgroup_oom_kills(void)
{
    static const char key[] = "\noom_kill ";
    char text[256] = "";
    if (oom_events_fd < 0 || pread(oom_events_fd, text, sizeof(text) - 1, 0) <= 0)
        return 0;
    const char *line = strstr(text, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

/* Returns the number after `key` in a file of the cgroup, or 0 if it is missing or unlimited. */
static uint64_t read_number(const char *name, const char *key)
{
    char path[128];
    snprintf(path, sizeof(path), "/sys/fs/cgroup/%s", name);
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[4096];
    ssize_t got = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);
    if (got <= 0)
        return 0;
    text[got] = '\0';
    const char *found = strstr(text, key);
    if (!found)
        return 0;
    /* Version 1 writes "unlimited" as -1, and version 2 as "max". */
    const char *number = found + strlen(key);
    return *number == '-' ? 0 : strtoull(number, NULL, 10);
}

static uint64_t read_either_version(const char *v2_name, const char *v2_key, const char *v1_name,
                                    const char *v1_key)
{
    uint64_t number = read_number(v2_name, v2_key);
    return number ? number : read_number(v1_name, v1_key);
}

struct cgroup_limits cgroup_limits(void)
{
    uint64_t quota = read_either_version("cpu.max", "", "cpu/cpu.cfs_quota_us", "");
    uint64_t period = read_either_version("cpu.max", " ", "cpu/cpu.cfs_period_us", "");
    return (struct cgroup_limits){
        .memory_bytes = read_either_version("memory.max", "", "memory/memory.limit_in_bytes", ""),
        .millicores = period ? quota * 1000 / period : 0,
        .pids = read_either_version("pids.max", "", "pids/pids.max", ""),
    };
}

struct cgroup_usage cgroup_usage(void)
{
    struct cgroup_usage usage = {
        .charged_bytes =
            read_either_version("memory.current", "", "memory/memory.usage_in_bytes", ""),
        .inactive_cache_bytes = read_either_version("memory.stat", "\ninactive_file ",
                                                    "memory/memory.stat", "\ntotal_inactive_file "),
        .cpu_us = read_number("cpu.stat", "usage_usec "),
    };
    /* Version 1 counts nanoseconds. */
    if (!usage.cpu_us)
        usage.cpu_us = read_number("cpuacct/cpuacct.usage", "") / 1000;
    return usage;
}

uint64_t cgroup_memory_limit_bytes(void)
{
    struct sysinfo system = { 0 };
    sysinfo(&system);
    uint64_t installed = (uint64_t)system.totalram * system.mem_unit;
    uint64_t limit = cgroup_limits().memory_bytes;
    return limit ? HUTCH_MIN(installed, limit) : installed;
}
