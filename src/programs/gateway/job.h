/* The front gives the worker a job by sending one byte, which is its kind, and with that a stream
 * socket on which the job takes place. */
#pragma once

#include <stdbool.h>

/* The worker receives its jobs on this descriptor. */
enum { JOB_CHANNEL_FD = 3 };

enum job_kind {
    /* The socket carries a JSON object with "policy", and "values", which maps each secret's name
     * to a list of its values with the current one last. The worker closes it once they apply. */
    JOB_SETTINGS,
    /* These three carry the streams of the link's three kinds of `accept`. */
    JOB_PROXY_CONNECTION,
    JOB_CAPTURED_CONNECTION,
    JOB_QUERY,
};

bool job_send(int channel, enum job_kind kind, int socket);
/* Returns false at the channel's end. *socket is -1 if this process had no room for it. */
bool job_receive(int channel, enum job_kind *kind, int *socket);
/* Runs a function on a thread that nobody joins. */
bool job_start_thread(void *(*run)(void *), void *argument);
