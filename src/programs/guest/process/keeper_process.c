/* The life of a keeper, after the fork. Every signal stays blocked, as in the guest. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "programs/guest/core/defaults.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/process/keeper.h"

enum { SOCKET_FD = 3 };

static void leave_the_guest(int socket)
{
    dup3(socket, SOCKET_FD, O_CLOEXEC);
    descriptors_close_from(SOCKET_FD + 1);
    setrlimit(RLIMIT_NOFILE, &defaults.open_files);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "hutch-keeper");
    /* Commands inherit this, so the kernel kills any of them for memory before the guest. */
    HUTCH_AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    dprintf(score, "1000");
}

static void send_report(const struct keeper_report *report)
{
    if (send(SOCKET_FD, report, sizeof(*report), MSG_NOSIGNAL) < 0)
        _exit(1);
}

/* Reaps what has exited, or with no WNOHANG everything. True if no child is left. */
static bool reap_rest(int options)
{
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, options | __WALL)) > 0)
        continue;
    return reaped < 0;
}

static void keep(struct launch *launch, volatile struct launch_state *state)
{
    struct keeper_report report = { 0 };
    report.failure = launch_run(launch, state, report.message);
    launch_close(launch);
    if (!report.failure && launch->flags & HUTCH_EXEC_WIRE_STDIN)
        send_report(&(struct keeper_report){ .begun = true });
    for (pid_t reaped = 0; state->pid && reaped != state->pid && reaped >= 0;)
        reaped = waitpid(-1, &report.status, __WALL);
    report.not_started = program_never_started(state->start, report.status);
    report.reason = state->reason;
    report.empty = reap_rest(WNOHANG);
    send_report(&report);
    if (!report.empty) {
        report.empty = reap_rest(0);
        send_report(&report);
    }
}

void keeper_process_run(int socket, volatile struct launch_state *state)
{
    leave_the_guest(socket);
    for (struct launch launch; descriptors_receive(SOCKET_FD, &launch.flags, sizeof(launch.flags),
                                                   launch.fds, LAUNCH_FD_COUNT);)
        keep(&launch, state);
    _exit(0);
}
