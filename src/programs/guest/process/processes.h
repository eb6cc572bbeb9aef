/* The container's processes, as /proc shows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { TICK_US = 10000 };

struct process {
    pid_t pid;
    char state;
    uint64_t threads;
    pid_t parent;
    pid_t group;
    pid_t session;
    uint64_t reaped_cpu_ticks; /* of the children that it has waited for */
    uint64_t start_ticks;
};

/* Reads a small file of a process as a string. Returns its length, 0 if it is gone. */
size_t process_read(pid_t pid, const char *name, char *text, size_t size);
/* Whether it is `sleep infinity`, the default main process. */
bool process_is_idling(pid_t pid);
/* In ascending order of pid. False if /proc could not be read. */
bool processes_each(void (*visit)(const struct process *process, void *context), void *context);
uint64_t processes_now_ticks(void);
/* Tells one start of a container from another, on one kernel or on a new one. */
uint64_t processes_boot_id(void);
/* Kills each process that `is_root` picks, with its descendants and their process groups, except
 * `spared_group`. One pass can miss some, so repeat it. False once there was none to kill. */
bool processes_kill_trees(bool (*is_root)(const struct process *process, void *context),
                          void *context, pid_t spared_group);
/* Signals each of the same processes once. */
void processes_signal_trees(bool (*is_root)(const struct process *process, void *context),
                            void *context, int signal);
