/* What a run could leave behind. */
#pragma once

struct census {
    long descriptors;
    long heap_kib;
    long processes; /* in our network namespace, or with our state among their mounts */
    long mounts;
    long cgroups;
};

struct census census_take(void);
/* The proportional memory of the sandboxes' processes. */
long census_sandbox_kib(void);
