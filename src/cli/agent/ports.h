/* The ports of `hutch agent -p`. They are forwarded for as long as the agent runs. Unlike a
 * published port, that also reaches a server that listens only on the sandbox's loopback, as dev
 * servers do. */
#pragma once

#include <pthread.h>

#include "cli/agent/session.h"

enum { PORTS_MAX = 32 };

struct forwarded_port {
    unsigned host_port;
    unsigned port;
    hutch_forward *forward;
    pthread_t thread;
    bool has_thread;
};

struct ports {
    struct forwarded_port items[PORTS_MAX];
    size_t count;
    hutch_cancel *cancel;
};

/* Reads the user's option into a zeroed struct, and refuses what cannot be forwarded. */
int ports_read(const struct session *session, struct ports *out, hutch_error **err);
int ports_forward(struct ports *ports, hutch_sandbox *sandbox, hutch_error **err);
/* Ends the forwards. It can be called again. */
void ports_clear(struct ports *ports);
