/* What the sandbox uses of memory and CPU. */
#pragma once

#include "programs/guest/core/stream.h"

extern const struct request_ops usage_request;

void usage_init(void);
/* How many processes of the sandbox's cgroup the kernel has killed for memory; 0 without one. */
uint64_t usage_oom_kills(void);
uint64_t usage_memory_limit_bytes(void);

/* Of the sandbox's cgroup; 0 for none. */
struct limits {
    uint64_t memory_bytes;
    uint64_t millicores;
    uint64_t pids;
};

struct limits usage_limits(void);
