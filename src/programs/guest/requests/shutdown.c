#include "programs/guest/requests/shutdown.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/idle.h"
#include "programs/guest/core/proc.h"
#include "programs/guest/link/server.h"
#include "programs/guest/process/job.h"
#include "programs/guest/process/keeper.h"
#include "programs/guest/requests/table.h"

/* After SIGKILL is sent at `kill_at`, the results of commands get this long to reach clients. */
enum { REPORT_MS = 300 };

static uint64_t kill_at;
static bool ends_container;
static bool is_idle_stop;

static bool is_own_child(const struct process *process, void *context)
{
    (void)context;
    return process->parent == getpid();
}

/* A daemon signals only its own descendants. It spares the container's main process, whose death
 * would end the container before the grace period is over. */
static void signal_all(int number)
{
    if (guest.is_init)
        kill(-1, number);
    else if (number == SIGKILL)
        proc_kill_trees(is_own_child, NULL, 0);
    else
        proc_signal_trees(is_own_child, NULL, number);
}

void shutdown_begin_with_container(void)
{
    /* A shutdown that is already under way is not changed into one that ends the container. */
    if (guest.is_stopping)
        return;
    ends_container = true;
    shutdown_begin();
}

void shutdown_begin(void)
{
    if (guest.is_stopping)
        return;
    guest.is_stopping = true;
    kill_at = hutch__now_ms() + HUTCH_STOP_GRACE_MS;
    /* If a daemon closed its listening socket, the next host to attach would start another daemon
     * in a container that is about to end. */
    if (ends_container && !guest.is_init)
        server_ignore_listener();
    else
        server_close_listener();
    jobs_mark_stopped();
    signal_all(SIGTERM);
    /* A stopped process cannot handle the TERM until it is continued. */
    signal_all(SIGCONT);
}

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static _Noreturn void exit_guest(void)
{
    server_finish_requests(&shutdown_request);
    if (is_idle_stop)
        server_send_goodbye();
    if (ends_container && !guest.is_init) {
        kill(1, SIGTERM);
        kill(-1, SIGKILL);
    }
    _exit(0);
}

uint64_t shutdown_tick(void)
{
    if (!guest.is_stopping) {
        uint64_t idle_deadline = idle_deadline_ms();
        if (idle_deadline == NEVER || hutch__now_ms() < idle_deadline)
            return idle_deadline;
        is_idle_stop = true;
        shutdown_begin_with_container();
    }
    /* Idle keepers are children too, and the guest exits early only when it has no children. */
    keepers_kill_idle();
    uint64_t now = hutch__now_ms();
    if (now >= kill_at + REPORT_MS || (!has_children() && !server_has_unsent_answers()))
        exit_guest();
    if (now < kill_at)
        return kill_at;
    signal_all(SIGKILL);
    return kill_at + REPORT_MS;
}

/* The stream stays open, and is answered just before the guest exits. */
static void shutdown_open(struct stream *stream, struct hutch__reader *parameters)
{
    (void)stream;
    (void)parameters;
    shutdown_begin();
}

const struct request_ops shutdown_request = {
    .size = sizeof(struct stream),
    .allowed_when_stopping = true,
    .open = shutdown_open,
};
