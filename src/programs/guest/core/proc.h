/* Reads the container's processes from /proc, and signals whole trees of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* /proc counts time in clock ticks of this length. */
enum { TICK_US = 10000 };

/* These are the fields of /proc/PID/stat that the guest uses. */
struct process {
    pid_t pid;
    char state;
    uint64_t threads;
    pid_t parent;
    pid_t group;
    pid_t session;
    uint64_t reaped_cpu_ticks; /* The children that it has waited for used this much. */
    uint64_t start_ticks;
};

/* Reads the small file /proc/PID/NAME as a string. Returns its length, or 0 on failure. */
size_t proc_read_file(pid_t pid, const char *name, char *text, size_t size);
/* Returns whether some process is `sleep infinity` or `guest idle`. One of those is what the
 * default command becomes, once the image's entrypoint has done its work. */
bool proc_has_idle_process(void);
/* Visits each process in ascending order of pid. Returns false if /proc could not be read. */
bool proc_each(void (*visit)(const struct process *process, void *context), void *context);
/* Returns the ticks since the machine booted, which is how `start_ticks` counts time. */
uint64_t proc_now_ticks(void);
/* Returns a number that differs for each start of the container, even across a reboot. */
uint64_t proc_boot_id(void);
/* Kills each process that `is_root` picks, with its descendants and their process groups. The group
 * `spared_group` is not killed as a whole, but its members that are in a tree are. One pass can
 * miss a process, so the caller repeats the call until it returns false, which means that there was
 * nothing to kill. */
bool proc_kill_trees(bool (*is_root)(const struct process *process, void *context), void *context,
                     pid_t spared_group);
/* Sends a signal, once, to each process that `is_root` picks and to its descendants. */
void proc_signal_trees(bool (*is_root)(const struct process *process, void *context), void *context,
                       int signal);
