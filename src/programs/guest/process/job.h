/* A job is a process tree with a deadline. A keeper holds the tree together, but the guest does the
 * timing and the killing itself, because a command can stop or kill its keeper. */
#pragma once

#include "programs/guest/process/launch.h"

struct job;

struct job_outcome {
    enum hutch__failure failure; /* not 0: nothing ran, and `message` says why */
    const char *message;
    hutch_reason reason; /* of that failure, or of a file operation that exited with a failure */
    struct hutch__exit exit;
};

/* Called once: when the main process exits, or after a kill when the whole tree is gone. The job is
 * no longer the owner's from then on, but see job_on_empty(). */
typedef void (*job_ended_fn)(void *owner, const struct job_outcome *outcome);

/* Takes the launch's descriptors, also when it returns NULL with errno set. */
struct job *job_start(struct launch *launch, uint64_t timeout_ms, job_ended_fn ended, void *owner);
/* For a launch that takes input: called once it can no longer fail to start. */
void job_on_begin(struct job *job, void (*begun)(void *owner));
/* Keeps the job the owner's, to signal or kill, until the children that it left are gone too. */
void job_on_empty(struct job *job, void (*emptied)(void *owner));
/* 0 until the main process exists. */
pid_t job_pid(const struct job *job);
/* Once, to each process of the tree. */
void job_signal(struct job *job, int number);
void job_kill(struct job *job);
/* Kills it, and tells the owner nothing more. */
void job_abandon(struct job *job);

void jobs_mark_stopped(void);
/* Acts on deadlines that have come. */
void jobs_tick(void);
uint64_t jobs_next_tick(void);
/* Whether a keeper has yet to start the command that it was given. */
bool jobs_launching(void);
/* Reaps every child that has exited. */
void jobs_reap(void);
