/* Turning an exec request into a process. This runs in a keeper. */
#pragma once

#include <sys/types.h>

#include "programs/guest/process/program.h"
#include "wire/requests.h"

enum {
    LAUNCH_STDIN,
    LAUNCH_STDOUT,
    LAUNCH_STDERR,
    LAUNCH_BODY, /* a file that holds an exec body */
    LAUNCH_FD_COUNT,
};

enum { LAUNCH_MESSAGE_SIZE = 512 };
/* Beside the flags of exec: the argv is a file operation, and no program. */
enum { LAUNCH_FILE_WORKER = 1 << 30 };

struct launch {
    uint32_t flags;
    int fds[LAUNCH_FD_COUNT];
};

/* What has become of a launch. This lies in a page that the guest, the keeper and the keeper's
 * child share, so the guest can read it even if the keeper is killed at once. */
struct launch_state {
    pid_t pid; /* 0 until the main process exists */
    enum program_start start;
    hutch_reason reason; /* why the launch or its file operation failed */
};

bool launch_is_complete(const struct launch *launch);
void launch_close(struct launch *launch);
/* Sets state->pid if it made a child, which the caller reaps even after a failure. A program that
 * is missing or not executable is no failure: that child exits with 127 or 126. */
enum hutch__failure launch_run(const struct launch *launch, volatile struct launch_state *state,
                               char message[LAUNCH_MESSAGE_SIZE]);
