/* Reads the limits and the counters of the sandbox's cgroup, of version 1 or 2. A number is 0 if
 * the sandbox has no cgroup, or no such limit. */
#pragma once

#include <stdint.h>

struct cgroup_limits {
    uint64_t memory_bytes;
    uint64_t millicores;
    uint64_t pids;
};

struct cgroup_usage {
    uint64_t charged_bytes;
    uint64_t inactive_cache_bytes; /* The kernel can reclaim this part of charged_bytes. */
    uint64_t cpu_us;
};

void cgroup_init(void);
/* Returns how many processes the kernel has killed for lack of memory. */
uint64_t cgroup_oom_kills(void);
struct cgroup_limits cgroup_limits(void);
struct cgroup_usage cgroup_usage(void);
/* Returns the memory limit, or the machine's memory if that is less or there is no limit. */
uint64_t cgroup_memory_limit_bytes(void);
