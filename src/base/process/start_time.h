/* A pid can be used again, but a pid together with its process's start time names one process. */
#pragma once

#include <sys/types.h>

/* Returns the start time in clock ticks since the boot, from Linux's /proc, or 0 if there is no
 * such process. */
unsigned long long hutch__process_start_time(pid_t pid);
