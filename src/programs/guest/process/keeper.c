#include "programs/guest/process/keeper.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/list.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/loop.h"

enum { IDLE_MAX = 16 };

struct keeper {
    struct hutch__node node;
    struct watch watch; /* closed when it is retired */
    pid_t pid;
    volatile struct launch_state *state;
    const struct keeper_events *events;
    void *owner;
    bool busy;
};

static struct hutch__list keepers;

static bool is_idle(const struct keeper *keeper)
{
    return !keeper->busy && keeper->watch.fd >= 0;
}

static void retire(struct keeper *keeper)
{
    watch_close(&keeper->watch);
    kill(keeper->pid, SIGKILL);
}

static void retire_beyond(size_t kept)
{
    size_t idle = 0;
    LIST_EACH(keeper, keeper, &keepers) {
        if (is_idle(keeper) && ++idle > kept)
            retire(keeper);
    }
}

void keepers_retire_idle(void)
{
    retire_beyond(0);
}

static bool read_report(struct keeper *keeper)
{
    struct keeper_report report;
    ssize_t got = recv(keeper->watch.fd, &report, sizeof(report), MSG_DONTWAIT);
    if (got != (ssize_t)sizeof(report)) {
        /* Its death is handled once it is reaped, when its children have become ours. */
        if (got >= 0 || errno != EAGAIN)
            watch_close(&keeper->watch);
        return false;
    }
    keeper->busy = !report.empty;
    if (keeper->events)
        keeper->events->reported(keeper->owner, &report);
    return true;
}

static void keeper_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    if (read_report(HUTCH_CONTAINER(watch, struct keeper, watch)))
        retire_beyond(IDLE_MAX);
}

static struct keeper *keeper_new(void)
{
    HUTCH_AUTO_FREE struct keeper *keeper = calloc(1, sizeof(*keeper));
    int ends[2];
    if (!keeper || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    HUTCH_AUTO_CLOSE int ours = ends[0];
    HUTCH_AUTO_CLOSE int theirs = ends[1];
    void *page = mmap(NULL, sizeof(struct launch_state), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return NULL;
    keeper->state = page;
    keeper->pid = fork();
    if (keeper->pid == 0)
        keeper_process_run(theirs, keeper->state);
    if (keeper->pid < 0) {
        munmap(page, sizeof(struct launch_state));
        return NULL;
    }
    keeper->watch = (struct watch){ .fd = hutch__take_fd(&ours), .ready = keeper_ready };
    watch_set(&keeper->watch, EPOLLIN);
    hutch__list_add(&keepers, &keeper->node);
    return HUTCH_TAKE(keeper);
}

static bool hand_over(struct keeper *keeper, const struct launch *launch)
{
    *keeper->state = (struct launch_state){ 0 };
    keeper->busy = descriptors_send(keeper->watch.fd, &launch->flags, sizeof(launch->flags),
                                    launch->fds, LAUNCH_FD_COUNT);
    if (!keeper->busy)
        retire(keeper);
    return keeper->busy;
}

static struct keeper *employ(const struct launch *launch)
{
    LIST_EACH(keeper, keeper, &keepers) {
        if (is_idle(keeper) && hand_over(keeper, launch))
            return keeper;
    }
    struct keeper *keeper = keeper_new();
    return keeper && hand_over(keeper, launch) ? keeper : NULL;
}

struct keeper *keeper_hire(const struct launch *launch, const struct keeper_events *events,
                           void *owner)
{
    struct keeper *keeper = employ(launch);
    if (keeper) {
        keeper->events = events;
        keeper->owner = owner;
    }
    return keeper;
}

void keeper_let_go(struct keeper *keeper)
{
    keeper->events = NULL;
}

pid_t keeper_pid(const struct keeper *keeper)
{
    return keeper->pid;
}

pid_t keeper_command_pid(const struct keeper *keeper)
{
    return keeper->state->pid;
}

struct keeper *keeper_find(pid_t pid)
{
    LIST_EACH(keeper, keeper, &keepers) {
        if (keeper->pid == pid)
            return keeper;
    }
    return NULL;
}

void keeper_bury(struct keeper *keeper)
{
    while (keeper->watch.fd >= 0 && read_report(keeper))
        continue;
    watch_close(&keeper->watch);
    hutch__list_remove(&keepers, &keeper->node);
    if (keeper->events)
        keeper->events->died(keeper->owner, keeper->state->pid);
    munmap((void *)keeper->state, sizeof(struct launch_state));
    free(keeper);
}
