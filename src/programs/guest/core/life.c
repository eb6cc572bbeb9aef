#include "programs/guest/core/life.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "programs/guest/core/client.h"
#include "programs/guest/core/defaults.h"
#include "programs/guest/core/idle.h"
#include "programs/guest/core/listener.h"
#include "programs/guest/process/job.h"
#include "programs/guest/process/keeper.h"
#include "programs/guest/process/processes.h"
#include "wire/setup.h"

/* After the KILL, for results to reach their clients. */
enum { REPORT_MS = 300 };

static uint64_t kill_at = NEVER;
static bool ends_container;

void read_exit_log(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdprintf(defaults.is_init ? HUTCH_INIT_FD_LOG : STDERR_FILENO, format, arguments);
    va_end(arguments);
}

bool life_stopping(void)
{
    return kill_at != NEVER;
}

static bool is_own_child(const struct process *process, void *context)
{
    (void)context;
    return process->parent == getpid();
}

/* A daemon spares the main process, whose death would end the container before the grace is over.
 */
static void signal_all(int number)
{
    if (defaults.is_init)
        kill(-1, number);
    else if (number == SIGKILL)
        processes_kill_trees(is_own_child, NULL, 0);
    else
        processes_signal_trees(is_own_child, NULL, number);
}

void life_stop_container(void)
{
    ends_container = !life_stopping();
    life_stop();
}

void life_stop(void)
{
    if (life_stopping())
        return;
    kill_at = hutch__now_ms() + HUTCH_STOP_GRACE_MS;
    /* Or a newcomer would start another daemon, in a container that is about to end. */
    if (ends_container && !defaults.is_init)
        listener_ignore();
    else
        listener_close();
    jobs_mark_stopped();
    signal_all(SIGTERM);
    signal_all(SIGCONT);
}

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

uint64_t life_tick(void)
{
    if (!life_stopping())
        return NEVER;
    keepers_retire_idle();
    uint64_t now = hutch__now_ms();
    if (now >= kill_at + REPORT_MS || (!has_children() && !clients_owed())) {
        clients_finish_all(&shutdown_request);
        if (idle_has_struck())
            clients_say_goodbye();
        if (ends_container && !defaults.is_init) {
            kill(1, SIGTERM);
            kill(-1, SIGKILL);
        }
        _exit(0);
    }
    if (now < kill_at)
        return kill_at;
    signal_all(SIGKILL);
    return kill_at + REPORT_MS;
}

/* The stream stays open, and is answered as the guest's last act. */
static void shutdown_begin(struct stream *stream, struct hutch__reader *parameters)
{
    (void)stream;
    (void)parameters;
    life_stop();
}

const struct request_ops shutdown_request = { .size = sizeof(struct stream),
                                              .open = shutdown_begin };
