#include "programs/guest/process/foreign_abi.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "programs/guest/core/loop.h"
#include "programs/guest/core/proc.h"
#include "programs/guest/process/job.h"

/* These come from <linux/seccomp.h>, which a musl toolchain does not include. */
struct notification {
    uint64_t id;
    uint32_t pid;
    uint32_t flags;
    uint64_t call[8];
};

struct response {
    uint64_t id;
    int64_t value;
    int32_t error;
    uint32_t flags;
};

#define RECEIVE_NOTIFICATION _IOWR('!', 0, struct notification)
#define SEND_RESPONSE _IOWR('!', 1, struct response)

static void explain(pid_t pid)
{
    /* A process that survives the signal may make many more calls. */
    static pid_t last_explained;
    if (pid == last_explained)
        return;
    last_explained = pid;
    char name[32];
    proc_read_file(pid, "comm", name, sizeof(name));
    char line[256];
    snprintf(line, sizeof(line),
             "hutch: %.*s: 32-bit programs cannot run on the embedded engine; use a 64-bit build, "
             "or another engine\n",
             (int)strcspn(name, "\n"), name);
    jobs_write_to_stderr(pid, line);
}

static void call_reported(struct watch *watch, uint32_t events)
{
    (void)events;
    struct notification notification = { 0 };
    /* This fails, and does not block, if the process has been killed in the meantime. */
    if (syscall(SYS_ioctl, watch->fd, RECEIVE_NOTIFICATION, &notification) < 0)
        return;
    /* The pid is 0 if the process has just exited, and kill() would take that for our own group. */
    if (notification.pid) {
        explain((pid_t)notification.pid);
        kill((pid_t)notification.pid, SIGSYS);
    }
    /* The call is refused even if the process ignores the signal. */
    struct response response = { .id = notification.id, .error = -ENOSYS };
    syscall(SYS_ioctl, watch->fd, SEND_RESPONSE, &response);
}

void foreign_abi_watch(int listener)
{
    static struct watch watch = { .ready = call_reported };
    watch.fd = listener;
    watch_set(&watch, EPOLLIN);
}
