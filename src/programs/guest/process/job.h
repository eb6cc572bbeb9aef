/* A job is a process tree with a deadline. A keeper holds the tree together, but the guest does the
 * timing and the killing itself, because a command can send its keeper SIGSTOP or SIGKILL.
 *
 * A job's main process is the one that the keeper starts, and the rest of the tree descends from
 * it. A job's owner is the code that started the job, and the callbacks get its `owner` pointer. */
#pragma once

#include "programs/guest/process/launch.h"

struct job;

struct job_outcome {
    enum hutch__failure failure; /* If this is not 0, nothing ran and `message` says why. */
    const char *message;
    hutch_reason reason; /* This explains `failure`, or the exit code of a file operation. */
    struct hutch__exit exit;
};

/* This is called once: when the main process exits or fails to start. After a kill, it is called
 * when the whole tree is gone, or after KILL_WAIT_MS if some process does not die. The owner must
 * not use the job afterwards, unless it has called job_on_empty(). */
typedef void (*job_ended_fn)(void *owner, const struct job_outcome *outcome);

/* Takes over the launch's descriptors, even on failure. A `timeout_ms` of 0 means no deadline. On
 * failure, this returns NULL and sets errno. */
struct job *job_start(struct launch *launch, uint64_t timeout_ms, job_ended_fn ended, void *owner);
/* With HUTCH_EXEC_WIRE_STDIN, `begun` is called once the job can no longer fail to start. */
void job_on_begin(struct job *job, void (*begun)(void *owner));
/* Keeps the job valid after `ended`, so that the owner can still signal or kill the children that
 * the main process left behind. `emptied` is called when those are gone too, and the owner must not
 * use the job after that. */
void job_on_empty(struct job *job, void (*emptied)(void *owner));
/* Returns 0 until the main process exists. */
pid_t job_pid(const struct job *job);
/* Sends the signal once to each process of the tree. */
void job_signal(struct job *job, int number);
void job_kill(struct job *job);
/* Kills the job, and does not call `ended`. */
void job_abandon(struct job *job);

/* Adds text to the stderr of the job whose tree has the process `pid`. The text is lost if that job
 * has ended, or if its pipe is full. */
void jobs_write_to_stderr(pid_t pid, const char *text);

/* While jobs are held, a new job waits instead of starting its process. The freeze request uses
 * this to keep the sandbox paused. */
void jobs_hold(bool hold);
/* Records in every job's result that the sandbox's stop ended it. */
void jobs_mark_stopped(void);
/* Kills the jobs whose deadline has come, and starts those that are no longer held. */
void jobs_tick(void);
/* Returns the time at which jobs_tick() has to run next. */
uint64_t jobs_next_tick(void);
/* Returns whether any keeper has yet to start the command that it was given. */
bool jobs_launching(void);
/* Reaps every child that has exited. */
void jobs_reap(void);
