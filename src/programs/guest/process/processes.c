#include "programs/guest/process/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

enum {
    PID_LIMIT = 1 << 22,
    SEARCH_PASSES_MAX = 8,
};

size_t process_read(pid_t pid, const char *name, char *text, size_t size)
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
    /* Numbered as in proc(5). */
    enum { PARENT = 4, GROUP, SESSION, REAPED_USER = 16, REAPED_SYSTEM, THREADS = 20, START = 22 };
    char text[1024];
    /* The name before the fields may itself hold spaces and parentheses. */
    char *next = process_read(pid, "stat", text, sizeof(text)) ? strrchr(text, ')') : NULL;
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

bool processes_each(void (*visit)(const struct process *process, void *context), void *context)
{
    /* Two descriptors are held back for this, so that a full table cannot save a tree. */
    static int reserve[2] = { -1, -1 };
    hutch__close(&reserve[0]);
    hutch__close(&reserve[1]);
    DIR *directory = opendir("/proc");
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        struct process process;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && visit && read_stat(pid, &process))
            visit(&process, context);
    }
    bool readable = directory && closedir(directory) == 0;
    for (size_t i = 0; i < HUTCH_COUNT(reserve); i++)
        reserve[i] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return readable;
}

uint64_t processes_now_ticks(void)
{
    return hutch__clock_us(CLOCK_BOOTTIME) / TICK_US;
}

struct hunt {
    bool (*is_root)(const struct process *process, void *context);
    void *context;
    pid_t spared_group;
    int signal;
    unsigned char *marks; /* a bit per pid; without this memory, only roots are found */
    bool found;
};

static bool is_marked(const struct hunt *hunt, pid_t pid)
{
    return hunt->marks && hunt->marks[pid / 8] & (1U << pid % 8);
}

static bool mark_if_in_tree(struct hunt *hunt, const struct process *process)
{
    if (!is_marked(hunt, process->parent) && !hunt->is_root(process, hunt->context))
        return false;
    hunt->found |= !is_marked(hunt, process->pid);
    if (hunt->marks)
        hunt->marks[process->pid / 8] |= (unsigned char)(1U << process->pid % 8);
    return true;
}

static void kill_if_in_tree(const struct process *process, void *context)
{
    struct hunt *hunt = context;
    if (!mark_if_in_tree(hunt, process))
        return;
    /* A tree has its own session, so its groups hold nothing else; and a fork cannot outrun a
     * signal to the group. */
    if (process->group > 1 && process->group != hunt->spared_group)
        kill(-process->group, SIGKILL);
    kill(process->pid, SIGKILL);
}

bool processes_kill_trees(bool (*is_root)(const struct process *process, void *context),
                          void *context, pid_t spared_group)
{
    HUTCH_AUTO_FREE unsigned char *marks = calloc(PID_LIMIT / 8, 1);
    struct hunt hunt = { is_root, context, spared_group, .marks = marks };
    return !processes_each(kill_if_in_tree, &hunt) || hunt.found;
}

static void mark(const struct process *process, void *context)
{
    mark_if_in_tree(context, process);
}

static void signal_if_marked(const struct process *process, void *context)
{
    const struct hunt *hunt = context;
    if (hunt->marks ? is_marked(hunt, process->pid) : hunt->is_root(process, hunt->context))
        kill(process->pid, hunt->signal);
}

void processes_signal_trees(bool (*is_root)(const struct process *process, void *context),
                            void *context, int signal)
{
    HUTCH_AUTO_FREE unsigned char *marks = calloc(PID_LIMIT / 8, 1);
    struct hunt hunt = { is_root, context, .signal = signal, .marks = marks, .found = true };
    /* Found first, which spares what a handler starts. Pids wrap, so a child can come before its
     * parent. */
    for (int pass = 0; hunt.found && pass < SEARCH_PASSES_MAX; pass++) {
        hunt.found = false;
        processes_each(mark, &hunt);
    }
    processes_each(signal_if_marked, &hunt);
}

bool process_is_idling(pid_t pid)
{
    static const char idle[] = "sleep\0infinity";
    char words[sizeof(idle) + 2];
    return process_read(pid, "cmdline", words, sizeof(words)) == sizeof(idle) &&
           memcmp(words, idle, sizeof(idle)) == 0;
}

uint64_t processes_boot_id(void)
{
    struct process init = { 0 };
    char kernel[64];
    read_stat(1, &init);
    process_read(1, "../sys/kernel/random/boot_id", kernel, sizeof(kernel));
    return strtoull(kernel, NULL, 16) << 32 ^ init.start_ticks;
}
