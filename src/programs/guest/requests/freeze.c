#include "programs/guest/requests/freeze.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/proc.h"
#include "programs/guest/process/job.h"
#include "programs/guest/process/keeper.h"
#include "programs/guest/requests/table.h"

enum {
    PASS_INTERVAL_MS = 2,
    /* A parent that waits in vfork() does not react to SIGSTOP, and sleeps for as long as its child
     * is paused. So after this long, a sleeping process counts as paused too. */
    SLEEP_WAIT_MS = 2000,
};

struct process_counts {
    size_t alive;
    size_t awake; /* These are in state R (running) or S (interruptible sleep). */
};

static struct stream *freeze_stream;
static struct process_counts counts_at_pause;
static uint64_t began_at;
static bool all_are_paused;
/* These are the pids that got SIGSTOP, in that order, which normally puts parents first. */
static struct hutch__buf stopped_pids;

/* Returns whether the process could write to the sandbox's files. */
static bool needs_pausing(const struct process *process)
{
    bool has_exited = process->state == 'Z' && process->threads == 1;
    return !has_exited && process->pid != getpid() && !keeper_find(process->pid);
}

static void count_process(const struct process *process, void *context)
{
    struct process_counts *counts = context;
    if (!needs_pausing(process))
        return;
    counts->alive++;
    if (strchr("RS", process->state))
        counts->awake++;
}

static void stop_process(const struct process *process, void *context)
{
    bool *needs_another_pass = context;
    if (!needs_pausing(process) || strchr("Tt", process->state))
        return;
    bool is_known = false;
    for (size_t i = 0; i < stopped_pids.length && !is_known; i += sizeof(pid_t))
        is_known = memcmp(stopped_pids.data + i, &process->pid, sizeof(pid_t)) == 0;
    if (!is_known)
        hutch__buf_append(&stopped_pids, &process->pid, sizeof(pid_t));
    if (!stopped_pids.failed)
        kill(process->pid, SIGSTOP);
    if (!is_known || process->state == 'R' || hutch__now_ms() - began_at < SLEEP_WAIT_MS)
        *needs_another_pass = true;
}

uint64_t freeze_tick(void)
{
    if (!freeze_stream || all_are_paused)
        return NEVER;
    /* A keeper's new child must first record its pid in struct launch_state. If it were paused
     * before that, the guest would not know its pid for as long as the pause lasts. */
    if (jobs_launching())
        return hutch__now_ms() + PASS_INTERVAL_MS;
    bool needs_another_pass = false;
    counts_at_pause = (struct process_counts){ 0 };
    if (!proc_each(stop_process, &needs_another_pass) || stopped_pids.failed ||
        (!needs_another_pass && !proc_each(count_process, &counts_at_pause))) {
        stream_fail(freeze_stream, HUTCH_FAILURE_LIMIT,
                    "the sandbox has no room to pause its processes; end some of them");
        return 0;
    }
    if (needs_another_pass)
        return hutch__now_ms() + PASS_INTERVAL_MS;
    all_are_paused = true;
    stream_send_begun(freeze_stream);
    return 0;
}

static void freeze_open(struct stream *stream, struct hutch__reader *parameters)
{
    (void)parameters;
    if (freeze_stream || !guest.is_init) {
        stream_fail(stream, HUTCH_FAILURE_IN_USE, "the sandbox cannot be paused now; try again");
        return;
    }
    freeze_stream = stream;
    jobs_hold(true);
    began_at = hutch__now_ms();
}

/* The end of the input asks the guest to check that every process stayed paused. One may have been
 * resumed by a SIGCONT from a timer, from `hutch kill` or from the host. A process that has
 * disappeared counts as a failure too, because it may have run before it exited. */
static void freeze_input(struct stream *stream, const char *bytes, size_t length)
{
    (void)bytes;
    if (length)
        return;
    struct process_counts now = { 0 };
    if (all_are_paused && proc_each(count_process, &now) && now.alive == counts_at_pause.alive &&
        now.awake <= counts_at_pause.awake)
        stream_finish(stream, NULL);
    else
        stream_fail(stream, HUTCH_FAILURE_IN_USE,
                    "a process of the sandbox was resumed or ended while it was paused; try again, "
                    "or stop the sandbox first");
}

/* Children are resumed before their parents, so that no shell sees a child as stopped. */
static void freeze_release(struct stream *stream)
{
    if (stream != freeze_stream)
        return;
    for (size_t end = stopped_pids.length; end; end -= sizeof(pid_t)) {
        pid_t pid;
        memcpy(&pid, stopped_pids.data + end - sizeof(pid), sizeof(pid));
        kill(pid, SIGCONT);
    }
    hutch__buf_clear(&stopped_pids);
    freeze_stream = NULL;
    jobs_hold(false);
    all_are_paused = false;
}

const struct request_ops freeze_request = {
    .size = sizeof(struct stream),
    .open = freeze_open,
    .input = freeze_input,
    .cancel = stream_fail_as_cancelled,
    .release = freeze_release,
};
