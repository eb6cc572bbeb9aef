#include "programs/guest/requests/freeze.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "programs/guest/core/defaults.h"
#include "programs/guest/core/loop.h"
#include "programs/guest/process/job.h"
#include "programs/guest/process/keeper.h"
#include "programs/guest/process/processes.h"

enum {
    LOOK_EVERY_MS = 2,
    /* A parent in vfork() sleeps for as long as its child is stopped. */
    SLEEP_WAIT_MS = 2000,
};

struct census {
    size_t alive;
    size_t awake; /* running, or in a sleep that SIGSTOP would have ended */
};

static struct stream *freezer;
static struct census when_paused;
static uint64_t began_at;
static bool is_complete;
static struct hutch__buf stopped; /* pids, parents first; not those that were stopped already */

bool freeze_holds(void)
{
    return freezer;
}

/* Whether it could write to the sandbox's files. */
static bool needs_pausing(const struct process *process)
{
    bool has_exited = process->state == 'Z' && process->threads == 1;
    return !has_exited && process->pid != getpid() && !keeper_find(process->pid);
}

static void count_one(const struct process *process, void *context)
{
    struct census *census = context;
    if (!needs_pausing(process))
        return;
    census->alive++;
    if (strchr("RS", process->state))
        census->awake++;
}

static void stop_one(const struct process *process, void *still_moving)
{
    if (!needs_pausing(process) || strchr("Tt", process->state))
        return;
    bool is_known = false;
    for (size_t i = 0; i < stopped.length && !is_known; i += sizeof(pid_t))
        is_known = memcmp(stopped.data + i, &process->pid, sizeof(pid_t)) == 0;
    if (!is_known)
        hutch__buf_append(&stopped, &process->pid, sizeof(pid_t));
    if (!stopped.failed)
        kill(process->pid, SIGSTOP);
    *(bool *)still_moving |=
        !is_known || process->state == 'R' || hutch__now_ms() - began_at < SLEEP_WAIT_MS;
}

uint64_t freeze_tick(void)
{
    if (!freezer || is_complete)
        return NEVER;
    /* A child that is stopped before it has told its pid would never tell it. */
    if (jobs_launching())
        return hutch__now_ms() + LOOK_EVERY_MS;
    bool still_moving = false;
    when_paused = (struct census){ 0 };
    if (!processes_each(stop_one, &still_moving) || stopped.failed ||
        (!still_moving && !processes_each(count_one, &when_paused)))
        stream_fail(freezer, HUTCH_FAILURE_LIMIT,
                    "the sandbox has no room to pause its processes; end some of them");
    else if ((is_complete = !still_moving))
        stream_announce(freezer);
    return freezer && !is_complete ? hutch__now_ms() + LOOK_EVERY_MS : 0;
}

static void freeze(struct stream *stream, struct hutch__reader *parameters)
{
    (void)parameters;
    if (freezer || !defaults.is_init) {
        stream_fail(stream, HUTCH_FAILURE_IN_USE, "the sandbox cannot be paused now; try again");
        return;
    }
    freezer = stream;
    began_at = hutch__now_ms();
}

/* At the end of input the host asks whether the pause held. SIGCONT can come from a timer, from
 * `hutch kill` or from the host, and a process that has gone may have run before it went. */
static void confirm(struct stream *stream, const char *bytes, size_t length)
{
    (void)bytes;
    if (length)
        return;
    struct census now = { 0 };
    if (is_complete && processes_each(count_one, &now) && now.alive == when_paused.alive &&
        now.awake <= when_paused.awake)
        stream_finish(stream, NULL);
    else
        stream_fail(stream, HUTCH_FAILURE_IN_USE,
                    "a process of the sandbox was resumed or ended while it was paused; try again, "
                    "or stop the sandbox first");
}

/* Children first, so that no shell sees its job stopped. */
static void thaw(struct stream *stream)
{
    if (stream != freezer)
        return;
    for (size_t end = stopped.length; end; end -= sizeof(pid_t)) {
        pid_t pid;
        memcpy(&pid, stopped.data + end - sizeof(pid), sizeof(pid));
        kill(pid, SIGCONT);
    }
    hutch__buf_clear(&stopped);
    freezer = NULL;
    is_complete = false;
}

const struct request_ops freeze_request = { .size = sizeof(struct stream),
                                            .open = freeze,
                                            .input = confirm,
                                            .cancel = stream_fail_as_cancelled,
                                            .release = thaw };
