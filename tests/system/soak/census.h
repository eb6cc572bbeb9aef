/* Counts the resources that a run could leave behind. */
#pragma once

struct census {
    long descriptors;
    long heap_kib;
    /* These are in our network namespace, or have our state directory among their mounts. */
    long processes;
    long mounts;
    /* These belong to a container that existed at this census or at an earlier one. */
    long cgroups;
};

struct census census_take(void);
/* Returns the memory that this process has allocated. */
long heap_in_use_kib(void);
/* Returns the proportional share of memory (PSS) of the sandboxes' processes. */
long census_sandbox_kib(void);
