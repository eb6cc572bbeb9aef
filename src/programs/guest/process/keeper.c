#include "programs/guest/process/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/list.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/loop.h"
#include "programs/guest/core/oom_score.h"

enum {
    IDLE_MAX = 16,
    SOCKET_FD = 3, /* In a keeper, this descriptor leads to the guest. */
};

struct keeper {
    struct hutch__node node;
    /* This watches the socket to the keeper. The guest closes that when it kills the keeper. */
    struct watch watch;
    pid_t pid;
    volatile struct launch_state *state;
    const struct keeper_events *events;
    void *user_data;
    bool busy;
};

static struct hutch__list keepers;

/* The first part of this file runs in the keeper, where every signal stays blocked. */

static void set_up_keeper(int socket)
{
    dup3(socket, SOCKET_FD, O_CLOEXEC);
    descriptors_close_from(SOCKET_FD + 1);
    setrlimit(RLIMIT_NOFILE, &guest.original_open_files);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "hutch-keeper");
    /* Commands inherit this score. */
    oom_score_raise(HUTCH_OOM_SCORE_COMMAND);
}

static void send_report(const struct keeper_report *report)
{
    if (send(SOCKET_FD, report, sizeof(*report), MSG_NOSIGNAL) < 0)
        _exit(1);
}

/* Reaps the children that have exited. Without WNOHANG, it waits for all of them. Returns true if
 * no child is left. */
static bool reap_children(int options)
{
    for (;;) {
        pid_t reaped = waitpid(-1, NULL, options | __WALL);
        if (reaped <= 0)
            return reaped < 0;
    }
}

static void run_tree(struct launch *launch, volatile struct launch_state *state)
{
    struct keeper_report report = { 0 };
    report.failure = launch_run(launch, state, report.message);
    launch_close(launch);
    if (!report.failure && launch->flags & HUTCH_EXEC_WIRE_STDIN)
        send_report(&(struct keeper_report){ .begun = true });
    while (state->pid) {
        pid_t reaped = waitpid(-1, &report.wait_status, __WALL);
        if (reaped < 0 || reaped == state->pid)
            break;
    }
    report.not_started = program_never_started(state->start, report.wait_status);
    report.reason = state->reason;
    report.tree_is_empty = reap_children(WNOHANG);
    send_report(&report);
    if (!report.tree_is_empty) {
        report.tree_is_empty = reap_children(0);
        send_report(&report);
    }
}

/* Each launch arrives as its flags, with its descriptors attached. */
static _Noreturn void keeper_main(int socket, volatile struct launch_state *state)
{
    set_up_keeper(socket);
    struct launch launch;
    while (descriptors_receive(SOCKET_FD, &launch.flags, sizeof(launch.flags), launch.fds,
                               LAUNCH_FD_COUNT))
        run_tree(&launch, state);
    _exit(0);
}

/* The rest of this file runs in the guest. */

static bool is_idle(const struct keeper *keeper)
{
    return !keeper->busy && keeper->watch.fd >= 0;
}

static void kill_keeper(struct keeper *keeper)
{
    watch_close(&keeper->watch);
    kill(keeper->pid, SIGKILL);
}

static void limit_idle_keepers(size_t idle_max)
{
    size_t idle = 0;
    LIST_EACH(keeper, keeper, &keepers) {
        if (!is_idle(keeper))
            continue;
        idle++;
        if (idle > idle_max)
            kill_keeper(keeper);
    }
}

void keepers_kill_idle(void)
{
    limit_idle_keepers(0);
}

static bool read_report(struct keeper *keeper)
{
    struct keeper_report report;
    ssize_t got = recv(keeper->watch.fd, &report, sizeof(report), MSG_DONTWAIT);
    if (got != (ssize_t)sizeof(report)) {
        /* The keeper has probably died. keeper_handle_exit() deals with that after the keeper has
         * been reaped, because by then its children have been reparented to the guest. */
        if (got >= 0 || errno != EAGAIN)
            watch_close(&keeper->watch);
        return false;
    }
    keeper->busy = !report.tree_is_empty;
    if (keeper->events)
        keeper->events->reported(keeper->user_data, &report);
    return true;
}

static void keeper_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    if (read_report(HUTCH_CONTAINER(watch, struct keeper, watch)))
        limit_idle_keepers(IDLE_MAX);
}

static struct keeper *keeper_new(void)
{
    HUTCH_AUTO_FREE struct keeper *keeper = calloc(1, sizeof(*keeper));
    int ends[2];
    if (!keeper || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    HUTCH_AUTO_CLOSE int guest_end = ends[0];
    HUTCH_AUTO_CLOSE int keeper_end = ends[1];
    void *page = mmap(NULL, sizeof(struct launch_state), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return NULL;
    keeper->state = page;
    keeper->pid = fork();
    if (keeper->pid == 0)
        keeper_main(keeper_end, keeper->state);
    if (keeper->pid < 0) {
        munmap(page, sizeof(struct launch_state));
        return NULL;
    }
    keeper->watch = (struct watch){ .fd = hutch__take_fd(&guest_end), .ready = keeper_ready };
    watch_set(&keeper->watch, EPOLLIN);
    hutch__list_add(&keepers, &keeper->node);
    return HUTCH_TAKE(keeper);
}

static bool send_launch(struct keeper *keeper, const struct launch *launch)
{
    *keeper->state = (struct launch_state){ 0 };
    keeper->busy = descriptors_send(keeper->watch.fd, &launch->flags, sizeof(launch->flags),
                                    launch->fds, LAUNCH_FD_COUNT);
    if (!keeper->busy)
        kill_keeper(keeper);
    return keeper->busy;
}

static struct keeper *send_to_any_keeper(const struct launch *launch)
{
    LIST_EACH(keeper, keeper, &keepers) {
        if (is_idle(keeper) && send_launch(keeper, launch))
            return keeper;
    }
    struct keeper *keeper = keeper_new();
    return keeper && send_launch(keeper, launch) ? keeper : NULL;
}

struct keeper *keeper_acquire(const struct launch *launch, const struct keeper_events *events,
                              void *user_data)
{
    struct keeper *keeper = send_to_any_keeper(launch);
    if (keeper) {
        keeper->events = events;
        keeper->user_data = user_data;
    }
    return keeper;
}

void keeper_release(struct keeper *keeper)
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

void keeper_handle_exit(struct keeper *keeper)
{
    while (keeper->watch.fd >= 0 && read_report(keeper))
        continue;
    watch_close(&keeper->watch);
    hutch__list_remove(&keepers, &keeper->node);
    if (keeper->events)
        keeper->events->died(keeper->user_data, keeper->state->pid);
    munmap((void *)keeper->state, sizeof(struct launch_state));
    free(keeper);
}
