/* A launch holds the flags and the descriptors of one command. This module turns a launch into a
 * process, and runs in a keeper. */
#pragma once

#include <sys/types.h>

#include "programs/guest/process/program.h"
#include "wire/requests.h"

enum {
    LAUNCH_STDIN,
    LAUNCH_STDOUT,
    LAUNCH_STDERR,
    /* This is a file with the command's directory, user, argv and environment, encoded as struct
     * hutch__exec_body. */
    LAUNCH_BODY,
    LAUNCH_FD_COUNT,
};

enum { LAUNCH_MESSAGE_SIZE = 512 };
/* The guest adds this flag to the HUTCH_EXEC_WIRE_ flags of a launch. It means that argv names a
 * file operation instead of a program. */
enum { LAUNCH_FILE_WORKER = 1 << 30 };

struct launch {
    uint32_t flags;
    int fds[LAUNCH_FD_COUNT];
};

/* This struct lies in a page that the guest, a keeper and the keeper's child share, so the guest
 * can read it even if the keeper is killed at once. */
struct launch_state {
    pid_t pid; /* This is 0 until the main process exists. */
    enum program_start start;
    hutch_reason reason; /* This says why the launch or its file operation failed. */
};

/* Returns whether all of the descriptors could be opened. */
bool launch_is_complete(const struct launch *launch);
void launch_close(struct launch *launch);
/* Starts the process, or returns a failure that `message` explains. If a child was made, state->pid
 * is set, and the caller reaps the child even after a failure. A program that is missing or not
 * executable is not a failure: the child exits with 127 or 126. */
enum hutch__failure launch_run(const struct launch *launch, volatile struct launch_state *state,
                               char message[LAUNCH_MESSAGE_SIZE]);
