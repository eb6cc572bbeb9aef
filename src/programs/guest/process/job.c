#include "programs/guest/process/job.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/list.h"
#include "programs/guest/core/cgroup.h"
#include "programs/guest/core/guest.h"
#include "programs/guest/core/loop.h"
#include "programs/guest/core/proc.h"
#include "programs/guest/files/file_worker.h"
#include "programs/guest/process/keeper.h"

enum {
    KILL_PASS_MS = 5,
    /* A process in uninterruptible sleep cannot die, so the owner of a killed job is told after
       this long even if processes remain. */
    KILL_WAIT_MS = 700,
    SLOW_KILL_PASS_MS = 250,
    /* If a keeper has still not started its command this long after the job was killed, it is
     * killed too. It may be stuck, for example because /etc/passwd is a FIFO. */
    KEEPER_STUCK_MS = 100,
    /* After SIGTERM, a file worker gets this long to remove what it has half written. */
    WORKER_CLEANUP_MS = 300,
    ATTEMPTS_MAX = 32,   /* A job is given to at most this many keepers, if each dies too early. */
    ANCESTORS_MAX = 256, /* The search for a process's job gives up after this many parents. */
};

struct job {
    struct hutch__node node;
    struct launch launch;  /* This is kept for another keeper, in case the first one dies. */
    struct keeper *keeper; /* This is NULL if the keeper was killed. */
    pid_t pid;             /* This is the main process, once the keeper has died. */
    job_ended_fn ended;    /* This is NULL once the owner has gone or has been told. */
    void (*begun)(void *owner);
    void (*emptied)(void *owner);
    void *owner;
    /* This is the deadline or, during a kill, the time of the next kill_pass(). */
    uint64_t wake_at;
    uint64_t killed_at; /* This is 0 unless the job is being killed. */
    /* A process that began before this time cannot belong to the job. */
    uint64_t start_ticks;
    /* This is the cgroup's count of OOM kills when the job started. */
    uint64_t oom_kills;
    uint32_t exit_flags;
    hutch_reason reason;
    unsigned attempts;
    int wait_status;
    bool exited;
    bool is_held; /* The job waits for jobs_hold(false) before it gets a keeper. */
};

static struct hutch__list jobs;
static bool jobs_are_held;

pid_t job_pid(const struct job *job)
{
    return job->keeper ? keeper_command_pid(job->keeper) : job->pid;
}

static void report_outcome(struct job *job, const struct job_outcome *outcome)
{
    job_ended_fn ended = job->ended;
    job->ended = NULL;
    if (ended)
        ended(job->owner, outcome);
    launch_close(&job->launch);
}

static void report_exit(struct job *job)
{
    struct hutch__exit exit = { .flags = job->exit_flags, .signal = SIGKILL };
    if (job->exited) {
        exit.signal = WIFSIGNALED(job->wait_status) ? (uint8_t)WTERMSIG(job->wait_status) : 0;
        exit.code = (uint8_t)WEXITSTATUS(job->wait_status);
    }
    /* If the OOM killer killed a shell's child, the shell exits with 128 + SIGKILL. */
    bool died_of_sigkill = exit.signal == SIGKILL || exit.code == 128 + SIGKILL;
    if (died_of_sigkill && !job->killed_at && cgroup_oom_kills() > job->oom_kills)
        exit.flags |= HUTCH_EXIT_OOM;
    report_outcome(job, &(struct job_outcome){ .exit = exit, .reason = job->reason });
}

static void report_emptied(struct job *job)
{
    void (*emptied)(void *owner) = job->emptied;
    job->emptied = NULL;
    if (emptied)
        emptied(job->owner);
}

static void job_free(struct job *job)
{
    report_emptied(job);
    if (job->keeper)
        keeper_release(job->keeper);
    launch_close(&job->launch);
    hutch__list_remove(&jobs, &job->node);
    free(job);
}

static void finish_job(struct job *job)
{
    report_exit(job);
    job_free(job);
}

static void fail_job(struct job *job, enum hutch__failure failure, const char *message)
{
    report_outcome(job, &(struct job_outcome){
                            .failure = failure, .message = message, .reason = job->reason });
    job_free(job);
}

static void main_exited(struct job *job, int status)
{
    job->wait_status = status;
    job->exited = true;
    if (job->killed_at)
        return;
    job->wake_at = NEVER;
    if (job->emptied && job->keeper)
        report_exit(job);
    else
        finish_job(job);
}

void job_on_empty(struct job *job, void (*emptied)(void *owner))
{
    job->emptied = emptied;
}

void job_on_begin(struct job *job, void (*begun)(void *owner))
{
    job->begun = begun;
}

static void report_begun(struct job *job)
{
    /* The guest closes its copies of the command's descriptors, unless they are a terminal. A
     * terminal would hang up as soon as the command closed it, if no copy were kept. Stderr is kept
     * for jobs_write_to_stderr(). */
    if (!(job->launch.flags & HUTCH_EXEC_WIRE_TERMINAL)) {
        int error_fd = hutch__take_fd(&job->launch.fds[LAUNCH_STDERR]);
        launch_close(&job->launch);
        job->launch.fds[LAUNCH_STDERR] = error_fd;
    }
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
        report_begun(job);
    } else if (report->failure) {
        fail_job(job, report->failure, report->message);
    } else if (report->tree_is_empty) {
        job->wait_status = report->wait_status;
        job->exited = true;
        finish_job(job);
    } else {
        main_exited(job, report->wait_status);
    }
}

static void keeper_died(void *owner, pid_t command_pid);

static bool assign_keeper(struct job *job)
{
    static const struct keeper_events events = { .reported = keeper_reported, .died = keeper_died };
    job->is_held = jobs_are_held;
    if (job->is_held)
        return true;
    /* The caller reports errno, so it needs a value for the case that the attempts are used up. */
    errno = EAGAIN;
    if (job->attempts >= ATTEMPTS_MAX)
        return false;
    job->attempts++;
    job->keeper = keeper_acquire(&job->launch, &events, job);
    return job->keeper != NULL;
}

static void retry_launch(struct job *job)
{
    if (guest.is_stopping)
        fail_job(job, HUTCH_FAILURE_STOPPING, "the sandbox is stopping");
    else if (!assign_keeper(job))
        fail_job(job, HUTCH_FAILURE_LIMIT,
                 "the sandbox cannot start a process; end some of those in it");
}

/* Handles the death of the job's keeper, whose children have now been reparented to the guest. */
static void keeper_died(void *owner, pid_t command_pid)
{
    struct job *job = owner;
    job->keeper = NULL;
    job->pid = command_pid;
    if (job->killed_at)
        return;
    if (!command_pid) {
        retry_launch(job);
        return;
    }
    report_begun(job);
    /* If the command is not our child, the keeper has reaped it, and its status is lost. */
    siginfo_t info;
    if (waitid(P_PID, (id_t)command_pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
        finish_job(job);
}

struct job *job_start(struct launch *launch, uint64_t timeout_ms, job_ended_fn ended, void *owner)
{
    HUTCH_AUTO_FREE struct job *job = launch_is_complete(launch) ? malloc(sizeof(*job)) : NULL;
    if (job) {
        uint64_t now = hutch__now_ms();
        /* The clock is rounded down to milliseconds, so 1 is added below to keep the deadline from
         * coming early. */
        bool has_deadline = timeout_ms && timeout_ms < NEVER - now - 1;
        *job = (struct job){ .launch = *launch,
                             .ended = ended,
                             .owner = owner,
                             .wake_at = has_deadline ? now + timeout_ms + 1 : NEVER,
                             .start_ticks = proc_now_ticks(),
                             .oom_kills = cgroup_oom_kills() };
    }
    if (!job || !assign_keeper(job)) {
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
        job->wake_at += WORKER_CLEANUP_MS;
    }
}

void job_abandon(struct job *job)
{
    job->ended = NULL;
    job_kill(job);
}

void jobs_hold(bool hold)
{
    jobs_are_held = hold;
}

void jobs_mark_stopped(void)
{
    LIST_EACH(job, job, &jobs) {
        if (!job->killed_at)
            job->exit_flags |= HUTCH_EXIT_KILLED | HUTCH_EXIT_STOPPED;
    }
}

/* Returns whether `process` and its descendants belong to the job's tree. */
static bool is_subtree_root(const struct process *process, void *context)
{
    const struct job *job = context;
    if (job->is_held)
        return false;
    if (job->keeper)
        return process->parent == keeper_pid(job->keeper);
    /* The job's keeper has died, so its children are now the guest's. The guest starts nothing but
     * keepers, so any other child is such an orphan, from this job or from another. */
    if (process->parent != getpid() || keeper_find(process->pid) ||
        process->start_ticks < job->start_ticks)
        return false;
    /* An orphan that is in the session of another job's main process belongs to that job. */
    LIST_EACH(job, other, &jobs) {
        if (other != job && job_pid(other) == process->session)
            return false;
    }
    return true;
}

void job_signal(struct job *job, int number)
{
    proc_signal_trees(is_subtree_root, job, number);
}

/* Returns 0 if the process has gone. */
static pid_t parent_of(pid_t pid)
{
    static const char label[] = "\nPPid:";
    char text[512];
    proc_read_file(pid, "status", text, sizeof(text));
    const char *line = strstr(text, label);
    return line ? (pid_t)strtol(line + strlen(label), NULL, 10) : 0;
}

static struct job *find_job_of_process(pid_t pid)
{
    for (unsigned depth = 0; pid > 1 && depth < ANCESTORS_MAX; depth++) {
        LIST_EACH(job, job, &jobs) {
            if (pid == (job->keeper ? keeper_pid(job->keeper) : job->pid))
                return job;
        }
        pid = parent_of(pid);
    }
    return NULL;
}

void jobs_write_to_stderr(pid_t pid, const char *text)
{
    const struct job *job = find_job_of_process(pid);
    if (!job || job->launch.fds[LAUNCH_STDERR] < 0)
        return;
    /* The descriptor blocks, and the command shares that setting. The guest is the pipe's reader
     * and must never wait for room in it, so it opens the pipe anew. */
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", job->launch.fds[LAUNCH_STDERR]);
    HUTCH_AUTO_CLOSE int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "%s", text);
}

/* Makes one pass over a tree that is being killed. */
static void kill_pass(struct job *job, uint64_t now)
{
    uint64_t elapsed = now - job->killed_at;
    pid_t keeper = job->keeper ? keeper_pid(job->keeper) : 0;
    if (keeper && !job_pid(job) && elapsed >= KEEPER_STUCK_MS)
        kill(keeper, SIGKILL);
    bool found = proc_kill_trees(is_subtree_root, job, keeper);
    job->wake_at = hutch__now_ms() + (elapsed < KILL_WAIT_MS ? KILL_PASS_MS : SLOW_KILL_PASS_MS);
    if (!found && !keeper) {
        finish_job(job);
    } else if (elapsed >= KILL_WAIT_MS) {
        report_exit(job);
        report_emptied(job);
    }
}

void jobs_tick(void)
{
    uint64_t now = jobs.count ? hutch__now_ms() : 0;
    LIST_EACH(job, job, &jobs) {
        if (job->is_held && !job->killed_at && !jobs_are_held) {
            retry_launch(job);
            continue;
        }
        if (now < job->wake_at)
            continue;
        if (!job->killed_at) {
            job->exit_flags |= HUTCH_EXIT_TIMED_OUT | HUTCH_EXIT_KILLED;
            job->killed_at = now;
        }
        /* Killing a file worker while it writes in place would corrupt the file, so the kill is put
         * off until it has finished. */
        if (job->launch.flags & LAUNCH_FILE_WORKER && file_worker_is_committing(job_pid(job))) {
            job->killed_at = now;
            job->wake_at = now + WORKER_CLEANUP_MS;
            continue;
        }
        kill_pass(job, now);
    }
}

uint64_t jobs_next_tick(void)
{
    uint64_t next = NEVER;
    LIST_EACH(job, job, &jobs) {
        if (job->is_held && !jobs_are_held)
            return 0;
        next = HUTCH_MIN(next, job->wake_at);
    }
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

static void orphan_exited(pid_t pid, int status)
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
    for (;;) {
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
        if (pid <= 0)
            return;
        struct keeper *keeper = keeper_find(pid);
        /* A command can send SIGSTOP to its keeper, which would then never report, so the guest
         * continues it. */
        if (keeper && WIFSTOPPED(status))
            kill(pid, SIGCONT);
        else if (keeper)
            keeper_handle_exit(keeper);
        else if (!WIFSTOPPED(status))
            orphan_exited(pid, status);
    }
}
