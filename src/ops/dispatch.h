/* Getting a request to a sandbox that may have to be started, or reached anew, first. */
#pragma once

#include "link/exchange.h"
#include "sandbox/sandbox.h"

struct hutch__dispatch {
    const char *needs_guest; /* what it is, if the plain transport cannot do it */
    /* Not 0: a stopped sandbox is not started, and the call fails with this code. */
    int if_stopped;
    /* In the place of hutch__exchange(). */
    int (*exchange)(struct hutch__link *link, struct hutch__request *request, hutch_error **err);
    const char *if_lost; /* what to do when the link is lost with the request under way */
                         /* Results. */
    uint64_t time_us;    /* leaves out the time that a start takes */
    bool was_sent;
    struct hutch__boot boot; /* that it was sent to */
};

/* Repeats the request only where it can have had no effect. */
int hutch__dispatch(hutch_sandbox *sandbox, struct hutch__request *request,
                    struct hutch__dispatch *how, hutch_error **err);
/* Refuses `feature` if the sandbox is known to have the plain transport. */
int hutch__guest_check(hutch_sandbox *sandbox, const char *feature, hutch_error **err);
