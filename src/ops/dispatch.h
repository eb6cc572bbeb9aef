/* Every operation sends its request through this module, which first starts the sandbox or
 * reconnects to it if that is needed, and then uses whichever transport the sandbox has. */
#pragma once

#include "link/exchange.h"
#include "sandbox/sandbox.h"

struct hutch__dispatch {
    /* This is set if the request needs a guest, which the transport 'exec' lacks. It names the
     * feature in the error message, as in "a terminal". */
    const char *guest_feature;
    /* If this is not 0, a stopped sandbox is not started, and the call fails with this code and
     * this reason. */
    int code_if_stopped;
    hutch_reason reason_if_stopped;
    /* If this is set, it is called instead of hutch__exchange(). */
    int (*exchange)(struct hutch__link *link, struct hutch__request *request, hutch_error **err);
    /* This text is appended to the error message if the link is lost after the request was sent. */
    const char *advice_if_lost;

    /* hutch__dispatch() fills in the rest. */
    uint64_t time_us;        /* how long the request took, not counting a start */
    bool may_have_run;       /* the request may have had an effect */
    struct hutch__boot boot; /* the boot of the container that the request went to */
};

/* Sends the request and waits for its answer. A request is sent again only if it can have had no
 * effect. */
int hutch__dispatch(hutch_sandbox *sandbox, struct hutch__request *request,
                    struct hutch__dispatch *dispatch, hutch_error **err);
/* Refuses `feature` if the sandbox is known to use the transport 'exec'. */
int hutch__require_guest(hutch_sandbox *sandbox, const char *feature, hutch_error **err);
