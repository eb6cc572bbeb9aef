#include "programs/guest/process/job.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "programs/guest/core/life.h"
#include "programs/guest/core/loop.h"
#include "programs/guest/files/file_worker.h"
#include "programs/guest/process/keeper.h"
#include "programs/guest/process/processes.h"
#include "programs/guest/requests/freeze.h"
#include "programs/guest/requests/usage.h"

enum {
    SWEEP_MS = 5,
    /* A process in uninterruptible sleep cannot die. Its caller is answered after this long. */
    PATIENCE_MS = 700,
    SLOW_SWEEP_MS = 250,
    /* A keeper that has not forked by now is stuck, say on a FIFO at /etc/passwd. */
    STUCK_MS = 100,
    /* For a file worker to remove what it has half written. */
    TIDY_MS = 300,
    ATTEMPTS_MAX = 32,
};

struct job {
    struct hutch__node node;
    struct launch launch;  /* kept, for another keeper if this one dies first */
    struct keeper *keeper; /* NULL if it was killed */
    pid_t pid;             /* valid only without a keeper */
    job_ended_fn ended;    /* NULL once the owner is gone or answered */
    void (*begun)(void *owner);
    void (*emptied)(void *owner);
    void *owner;
    uint64_t wake_at;   /* the deadline; during a kill, the next sweep */
    uint64_t killed_at; /* 0: not being killed */
    uint64_t start_ticks;
    uint64_t oom_kills;
    uint32_t exit_flags;
    hutch_reason reason;
    unsigned attempts;
    int status;
    bool exited;
    bool is_held; /* by a freeze, before it had a keeper */
};

static struct hutch__list jobs;

pid_t job_pid(const struct job *job)
{
    return job->keeper ? keeper_command_pid(job->keeper) : job->pid;
}

static void answer(struct job *job, const struct job_outcome *outcome)
{

    job_ended_fn ended = job->ended;
    job->ended = NULL;
    if (ended)
        ended(job->owner, outcome);
    launch_close(&job->launch);
}

static void answer_exit(struct job *job)
{
    struct hutch__exit exit = { .flags = job->exit_flags, .signal = SIGKILL };
    if (job->exited) {
        exit.signal = WIFSIGNALED(job->status) ? (uint8_t)WTERMSIG(job->status) : 0;
        exit.code = (uint8_t)WEXITSTATUS(job->status);
    }
    /* A shell reports a child that the kernel killed as its own 137. */
    bool by_kill = exit.signal == SIGKILL || exit.code == 128 + SIGKILL;
    if (by_kill && !job->killed_at && usage_oom_kills() > job->oom_kills)
        exit.flags |= HUTCH_EXIT_OOM;
    answer(job, &(struct job_outcome){ .exit = exit, .reason = job->reason });
}

static void let_owner_go(struct job *job)
{
    void (*emptied)(void *owner) = job->emptied;
    job->emptied = NULL;
    if (emptied)
        emptied(job->owner);
}

static void job_free(struct job *job)
{
    let_owner_go(job);
    if (job->keeper)
        keeper_let_go(job->keeper);
    launch_close(&job->launch);
    hutch__list_remove(&jobs, &job->node);
    free(job);
}

static void finish(struct job *job)
{
    answer_exit(job);
    job_free(job);
}

static void finish_unstarted(struct job *job, enum hutch__failure failure, const char *message)
{
    answer(job,
           &(struct job_outcome){ .failure = failure, .message = message, .reason = job->reason });
    job_free(job);
}

static void main_exited(struct job *job, int status)
{
    job->status = status;
    job->exited = true;
    if (job->killed_at)
        return;
    job->wake_at = NEVER;
    if (job->emptied && job->keeper)
        answer_exit(job);
    else
        finish(job);
}

void job_on_empty(struct job *job, void (*emptied)(void *owner))
{
    job->emptied = emptied;
}

void job_on_begin(struct job *job, void (*begun)(void *owner))
{
    job->begun = begun;
}

static void announce(struct job *job)
{
    /* A terminal stays open here, or it would hang up whenever the command closed it. */
    if (!(job->launch.flags & HUTCH_EXEC_WIRE_TERMINAL))
        launch_close(&job->launch);
    if (job->begun && job->ended)
        job->begun(job->owner);
    job->begun = NULL;
}

static void keeper_reported(void *owner, const struct keeper_report *report)
{
    struct job *job = owner;
    job->reason = report->reason;
    if (report->not_started)
        job->exit_flags |= HUTCH_EXIT_NOT_STARTED;
    if (report->begun) {
        announce(job);
    } else if (report->failure) {
        finish_unstarted(job, report->failure, report->message);
    } else if (report->empty) {
        job->status = report->status;
        job->exited = true;
        finish(job);
    } else {
        main_exited(job, report->status);
    }
}

static void keeper_died(void *owner, pid_t command_pid);

static bool dispatch(struct job *job)
{
    static const struct keeper_events events = { keeper_reported, keeper_died };
    if ((job->is_held = freeze_holds()))
        return true;
    errno = EAGAIN;
    job->keeper = job->attempts++ < ATTEMPTS_MAX ? keeper_hire(&job->launch, &events, job) : NULL;
    return job->keeper;
}

static void dispatch_again(struct job *job)
{
    if (life_stopping())
        finish_unstarted(job, HUTCH_FAILURE_STOPPING, "the sandbox is stopping");
    else if (!dispatch(job))
        finish_unstarted(job, HUTCH_FAILURE_LIMIT,
                         "the sandbox cannot start a process; end some of those in it");
}

/* The keeper's children are the guest's now. */
static void keeper_died(void *owner, pid_t command_pid)
{
    struct job *job = owner;
    job->keeper = NULL;
    job->pid = command_pid;
    siginfo_t info;
    if (command_pid && !job->killed_at) {
        announce(job);
        /* Not ours: the keeper reaped it, and took its status to the grave. */
        if (waitid(P_PID, (id_t)command_pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
            finish(job);
    } else if (!job->killed_at) {
        dispatch_again(job);
    }
}

struct job *job_start(struct launch *launch, uint64_t timeout_ms, job_ended_fn ended, void *owner)
{
    HUTCH_AUTO_FREE struct job *job = launch_is_complete(launch) ? malloc(sizeof(*job)) : NULL;
    if (job) {
        uint64_t now = hutch__now_ms();
        bool timed = timeout_ms && timeout_ms < NEVER - now - 1;
        *job = (struct job){ .launch = *launch,
                             .ended = ended,
                             .owner = owner,
                             .wake_at = timed ? now + timeout_ms + 1 : NEVER,
                             .start_ticks = processes_now_ticks(),
                             .oom_kills = usage_oom_kills() };
    }
    if (!job || !dispatch(job)) {
        launch_close(launch);
        return NULL;
    }
    hutch__list_add(&jobs, &job->node);
    return HUTCH_TAKE(job);
}

void job_kill(struct job *job)
{
    if (job->killed_at)
        return;
    job->exit_flags |= HUTCH_EXIT_KILLED;
    job->killed_at = hutch__now_ms();
    job->wake_at = job->killed_at;
    if (job->launch.flags & LAUNCH_FILE_WORKER) {
        job_signal(job, SIGTERM);
        job->wake_at += TIDY_MS;
    }
}

void job_abandon(struct job *job)
{
    job->ended = NULL;
    job_kill(job);
}

void jobs_mark_stopped(void)
{
    LIST_EACH(job, job, &jobs) {
        if (!job->killed_at)
            job->exit_flags |= HUTCH_EXIT_KILLED | HUTCH_EXIT_STOPPED;
    }
}

/* Whether `process` heads a branch of the job's tree. */
static bool is_branch(const struct process *process, void *context)
{
    const struct job *job = context;
    if (job->is_held)
        return false;
    if (job->keeper)
        return process->parent == keeper_pid(job->keeper);
    /* Every tree has a keeper, so the guest's other children are strays from killed keepers. */
    if (process->parent != getpid() || keeper_find(process->pid) ||
        process->start_ticks < job->start_ticks)
        return false;
    LIST_EACH(job, other, &jobs) {
        if (other != job && job_pid(other) == process->session)
            return false;
    }
    return true;
}

void job_signal(struct job *job, int number)
{
    processes_signal_trees(is_branch, job, number);
}

static void sweep(struct job *job, uint64_t now)
{
    uint64_t elapsed = now - job->killed_at;
    pid_t keeper = job->keeper ? keeper_pid(job->keeper) : 0;
    if (keeper && !job_pid(job) && elapsed >= STUCK_MS)
        kill(keeper, SIGKILL);
    bool found = processes_kill_trees(is_branch, job, keeper);
    job->wake_at = hutch__now_ms() + (elapsed < PATIENCE_MS ? SWEEP_MS : SLOW_SWEEP_MS);
    if (!found && !keeper) {
        finish(job);
    } else if (elapsed >= PATIENCE_MS) {
        answer_exit(job);
        let_owner_go(job);
    }
}

void jobs_tick(void)
{
    uint64_t now = jobs.count ? hutch__now_ms() : 0;
    LIST_EACH(job, job, &jobs) {
        if (job->is_held && !job->killed_at && !freeze_holds()) {
            dispatch_again(job);
            continue;
        }
        if (now < job->wake_at)
            continue;
        if (!job->killed_at) {
            job->exit_flags |= HUTCH_EXIT_TIMED_OUT | HUTCH_EXIT_KILLED;
            job->killed_at = now;
        }
        if (job->launch.flags & LAUNCH_FILE_WORKER && file_worker_is_committing(job_pid(job))) {
            job->killed_at = now;
            job->wake_at = now + TIDY_MS;
            continue;
        }
        sweep(job, now);
    }
}

uint64_t jobs_next_tick(void)
{
    uint64_t next = NEVER;
    LIST_EACH(job, job, &jobs)
        next = job->is_held && !freeze_holds() ? 0 : HUTCH_MIN(next, job->wake_at);
    return next;
}

bool jobs_launching(void)
{
    LIST_EACH(job, job, &jobs) {
        if (job->keeper && !job_pid(job))
            return true;
    }
    return false;
}

static void stray_exited(pid_t pid, int status)
{
    LIST_EACH(job, job, &jobs) {
        if (!job->exited && job_pid(job) == pid) {
            main_exited(job, status);
            return;
        }
    }
}

void jobs_reap(void)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        struct keeper *keeper = keeper_find(pid);
        if (keeper && WIFSTOPPED(status))
            kill(pid, SIGCONT);
        else if (keeper)
            keeper_bury(keeper);
        else if (!WIFSTOPPED(status))
            stray_exited(pid, status);
    }
}
