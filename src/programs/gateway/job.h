/* The front gives the worker a job by sending one byte, which is its kind, and with that the job's
 * sockets. The worker answers with one byte once it has them. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"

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

struct job_sockets {
    int data;       /* the job takes place on this one */
    int end_marker; /* for a connection; see hutch__connection_relay() */
};

#define NO_JOB_SOCKETS ((struct job_sockets){ -1, -1 })
void job_sockets_close(struct job_sockets *sockets);
#define AUTO_JOB_SOCKETS HUTCH_CLEANUP(job_sockets_close) struct job_sockets

/* Makes the sockets, waits until the worker has its ends, and gives the front's. On failure it sets
 * errno. */
bool job_send(int channel, enum job_kind kind, struct job_sockets *out);
/* Returns false at the channel's end. The sockets are -1 if this process had no room for them. */
bool job_receive(int channel, enum job_kind *kind, struct job_sockets *out);
/* Runs a function on a thread that nobody joins. */
bool job_start_thread(void *(*run)(void *), void *argument);
