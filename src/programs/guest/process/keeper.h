/* Keepers: processes that each parent one tree at a time. A keeper is a subreaper, so nothing can
 * leave its tree by setsid or by forking twice. It stays with a tree until the last process in it
 * is gone, and is then reused, which keeps the cost of a fork off the path of a command. */
#pragma once

#include "programs/guest/process/launch.h"

struct keeper;

struct keeper_report {
    enum hutch__failure failure; /* not 0: nothing ran, and `message` says why */
    bool begun;                  /* says only that the command runs; sent if it takes input */
    int status;                  /* of the main process */
    bool not_started;            /* the main process exited without executing its program */
    hutch_reason reason;
    bool empty; /* nothing of the tree is left; the last report has this */
    char message[LAUNCH_MESSAGE_SIZE];
};

struct keeper_events {
    void (*reported)(void *owner, const struct keeper_report *report);
    /* `command_pid` is 0 if the command has not begun, and then it never will. */
    void (*died)(void *owner, pid_t command_pid);
};

/* Hands a launch to a keeper. NULL, with errno set, if there is none to be had. */
struct keeper *keeper_hire(const struct launch *launch, const struct keeper_events *events,
                           void *owner);
/* The owner wants no more events. */
void keeper_let_go(struct keeper *keeper);
pid_t keeper_pid(const struct keeper *keeper);
pid_t keeper_command_pid(const struct keeper *keeper);
struct keeper *keeper_find(pid_t pid);
/* For a keeper that has been reaped. */
void keeper_bury(struct keeper *keeper);
void keepers_retire_idle(void);

/* The keeper's own side. A launch arrives as its flags, with its descriptors attached. */
_Noreturn void keeper_process_run(int socket, volatile struct launch_state *state);
