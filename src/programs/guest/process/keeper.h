/* A keeper is a child process of the guest that starts a command and stays the parent of the
 * command's whole process tree. It is a subreaper, so no process can leave the tree by setsid() or
 * by forking twice. A keeper serves one tree at a time, until the last process in it is gone. It is
 * then reused, so a command does not have to wait for the guest to fork. */
#pragma once

#include "programs/guest/process/launch.h"

struct keeper;

/* A keeper sends a report when its command has begun, when the command's own process (the main
 * process) has exited, and when the rest of the tree has gone. The last two are one report if they
 * happen together. */
struct keeper_report {
    enum hutch__failure failure; /* If this is not 0, nothing ran and `message` says why. */
    hutch_reason reason;
    bool begun; /* The command has started. Only a command that takes input gets this report. */
    int wait_status;  /* The main process ended with this status. */
    bool not_started; /* The main process exited without executing its program. */
    bool tree_is_empty;
    char message[LAUNCH_MESSAGE_SIZE];
};

struct keeper_events {
    void (*reported)(void *user_data, const struct keeper_report *report);
    /* `command_pid` is 0 if the command has not begun, and then it never will. */
    void (*died)(void *user_data, pid_t command_pid);
};

/* Hands a launch to an idle or a new keeper. On failure, this returns NULL and sets errno. */
struct keeper *keeper_acquire(const struct launch *launch, const struct keeper_events *events,
                              void *user_data);
/* After this call, the caller gets no more events. */
void keeper_release(struct keeper *keeper);
pid_t keeper_pid(const struct keeper *keeper);
pid_t keeper_command_pid(const struct keeper *keeper);
struct keeper *keeper_find(pid_t pid);
/* Delivers the last events of a keeper that has been reaped, and frees it. */
void keeper_handle_exit(struct keeper *keeper);
void keepers_kill_idle(void);
