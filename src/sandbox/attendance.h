/* Setting up, at each connection, what goes on in a sandbox with no client present. */
#pragma once

#include "sandbox/sandbox.h"

/* Refuses options that contradict `allowHosts` or `idleTimeout`. */
int hutch__attendance_check(const json_t *options, hutch_error **err);

enum {
    HUTCH_ARRANGE_BOOTED = 1 << 0,  /* the container has just started */
    HUTCH_ARRANGE_CHANGED = 1 << 1, /* the record has changed since the guest was last told */
    HUTCH_ARRANGE_DISOWN = 1 << 2,  /* the container must no longer stop with its owner */
};

/* Tells the guest what the record says, and starts the proxy unless it runs. */
int hutch__attendance_arrange(const struct hutch__call *call,
                              const struct hutch__container *container,
                              const struct hutch__route *route, unsigned flags, hutch_error **err);
