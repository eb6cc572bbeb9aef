#include "programs/guest/core/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "wire/attach.h"
#include "wire/main_process.h"

enum {
    PID_LIMIT = 1 << 22,
    SEARCH_PASSES_MAX = 8,
};

size_t proc_read_file(pid_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
    size_t length = got > 0 ? (size_t)got : 0;
    text[length] = '\0';
    return length;
}

static bool read_stat(pid_t pid, struct process *process)
{
    /* The fields are numbered as in proc(5). */
    enum { PARENT = 4, GROUP, SESSION, REAPED_USER = 16, REAPED_SYSTEM, THREADS = 20, START = 22 };
    char text[1024];
    proc_read_file(pid, "stat", text, sizeof(text));
    /* The name before the fields may itself hold spaces and parentheses. */
    char *next = strrchr(text, ')');
    if (!next || strlen(next) < 4)
        return false;
    char state = next[2];
    next += 4;
    uint64_t field[START + 1];
    for (size_t i = PARENT; i <= START; i++)
        field[i] = strtoull(next, &next, 10);
    *process = (struct process){ .pid = pid,
                                 .state = state,
                                 .threads = field[THREADS],
                                 .parent = (pid_t)field[PARENT],
                                 .group = (pid_t)field[GROUP],
                                 .session = (pid_t)field[SESSION],
                                 .reaped_cpu_ticks = field[REAPED_USER] + field[REAPED_SYSTEM],
                                 .start_ticks = field[START] };
    return true;
}

static bool visit_processes(void (*visit)(const struct process *process, void *context),
                            void *context)
{
    DIR *directory = opendir("/proc");
    if (!directory)
        return false;
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        struct process process;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && visit && read_stat(pid, &process))
            visit(&process, context);
    }
    return closedir(directory) == 0;
}

bool proc_each(void (*visit)(const struct process *process, void *context), void *context)
{
    /* Two descriptors are kept in reserve, so that a tree can be killed even when the guest has
     * reached its limit of open files. */
    static int reserve[2] = { -1, -1 };
    hutch__close(&reserve[0]);
    hutch__close(&reserve[1]);
    bool readable = visit_processes(visit, context);
    for (size_t i = 0; i < HUTCH_COUNT(reserve); i++)
        reserve[i] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return readable;
}

uint64_t proc_now_ticks(void)
{
    return hutch__clock_us(CLOCK_BOOTTIME) / TICK_US;
}

struct tree_search {
    bool (*is_root)(const struct process *process, void *context);
    void *context;
    pid_t spared_group;
    int signal;
    /* This has a bit for each pid, which is set once that process is known to be in a tree. It is
     * NULL if there was no memory, and then only the roots of the trees are found. */
    unsigned char *marks;
    /* The search has met a process of a tree that was not marked yet. */
    bool found;
};

static bool is_marked(const struct tree_search *search, pid_t pid)
{
    return search->marks && search->marks[pid / 8] & (1U << pid % 8);
}

/* Marks the process if it is a root or the child of a marked process, and returns whether it is. */
static bool mark_if_in_tree(struct tree_search *search, const struct process *process)
{
    if (!is_marked(search, process->parent) && !search->is_root(process, search->context))
        return false;
    if (!is_marked(search, process->pid))
        search->found = true;
    if (search->marks)
        search->marks[process->pid / 8] |= (unsigned char)(1U << process->pid % 8);
    return true;
}

static void kill_if_in_tree(const struct process *process, void *context)
{
    struct tree_search *search = context;
    if (!mark_if_in_tree(search, process))
        return;
    /* A tree has its own session, so its process groups hold no other process. A signal to a whole
     * group also reaches a child that is being forked. */
    if (process->group > 1 && process->group != search->spared_group)
        kill(-process->group, SIGKILL);
    kill(process->pid, SIGKILL);
}

bool proc_kill_trees(bool (*is_root)(const struct process *process, void *context), void *context,
                     pid_t spared_group)
{
    HUTCH_AUTO_FREE unsigned char *marks = calloc(PID_LIMIT / 8, 1);
    struct tree_search search = {
        .is_root = is_root, .context = context, .spared_group = spared_group, .marks = marks
    };
    return !proc_each(kill_if_in_tree, &search) || search.found;
}

static void mark_process(const struct process *process, void *context)
{
    mark_if_in_tree(context, process);
}

static void signal_if_marked(const struct process *process, void *context)
{
    const struct tree_search *search = context;
    bool is_in_tree =
        search->marks ? is_marked(search, process->pid) : search->is_root(process, search->context);
    if (is_in_tree)
        kill(process->pid, search->signal);
}

void proc_signal_trees(bool (*is_root)(const struct process *process, void *context), void *context,
                       int signal)
{
    HUTCH_AUTO_FREE unsigned char *marks = calloc(PID_LIMIT / 8, 1);
    struct tree_search search = {
        .is_root = is_root, .context = context, .signal = signal, .marks = marks, .found = true
    };
    /* All processes are marked before any is signalled, so that a process which a signal handler
     * starts is spared. Pids wrap around, so a child can come before its parent, and marking takes
     * several passes. */
    for (int pass = 0; search.found && pass < SEARCH_PASSES_MAX; pass++) {
        search.found = false;
        proc_each(mark_process, &search);
    }
    proc_each(signal_if_marked, &search);
}

/* Apple's init puts the program's whole path in argv[0], so only its last part is compared. */
static bool is_idle(pid_t pid)
{
    char cmdline[256];
    size_t length = proc_read_file(pid, "cmdline", cmdline, sizeof(cmdline));
    const char *argument = cmdline + strlen(cmdline) + 1;
    if (argument >= cmdline + length || argument + strlen(argument) + 1 != cmdline + length)
        return false;
    const char *slash = strrchr(cmdline, '/');
    if (strcmp(slash ? slash + 1 : cmdline, "sleep") == 0)
        return strcmp(argument, "infinity") == 0;
    return strstr(cmdline, HUTCH_GUEST_MOUNT "/") == cmdline &&
           strcmp(argument, HUTCH_IDLE_VERB) == 0;
}

static void find_idle(const struct process *process, void *context)
{
    bool *found = context;
    *found = *found || is_idle(process->pid);
}

bool proc_has_idle_process(void)
{
    bool found = false;
    proc_each(find_idle, &found);
    return found;
}

uint64_t proc_boot_id(void)
{
    struct process init = { 0 };
    char kernel_boot_id[64];
    read_stat(1, &init);
    /* The path is relative to /proc/1, so this reads /proc/sys/kernel/random/boot_id. */
    proc_read_file(1, "../sys/kernel/random/boot_id", kernel_boot_id, sizeof(kernel_boot_id));
    return strtoull(kernel_boot_id, NULL, 16) << 32 ^ init.start_ticks;
}
