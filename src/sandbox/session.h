/* The setup that a client does each time it connects, for the two features that keep working while
 * no client is connected: the idle timeout and the gateway. */
#pragma once

#include "sandbox/sandbox.h"

enum {
    HUTCH_SESSION_CHANGED = 1 << 0, /* the record has changed since the guest was last told */
    HUTCH_SESSION_DISOWN = 1 << 1,  /* the container must no longer stop with its owner */
};

/* Sends the guest the record's idle timeout, the gateway's port and HUTCH_SESSION_DISOWN, where any
 * of them is needed. If the route has no link, it refuses a sandbox that has either feature. */
int hutch__session_set_up(const struct hutch__call *call, const struct hutch__container *container,
                          const struct hutch__route *route, unsigned flags, hutch_error **err);
