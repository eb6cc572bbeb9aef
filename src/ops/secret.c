/* Replacing the value of a secret. */
#include "config/secrets.h"
#include "sandbox/fork.h"
#include "sandbox/ownership.h"

static int set_in_transition(hutch_sandbox *sandbox, const char *name, const char *value,
                             const hutch_cancel *cancel, hutch_error **err)
{
    if (hutch_sandbox_status(sandbox) == HUTCH_STATUS_DESTROYED)
        return hutch__fail(err, HUTCH_EDESTROYED, "this object destroyed it; make a new one");
    HUTCH_TRY(hutch__gateway_client_set_value(&sandbox->gateway, name, value, err));
    struct hutch__call call;
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &call, err));
    HUTCH_TRY(hutch__sandbox_find_container(sandbox, &call, &container, err));
    if (!container.running)
        return 0;
    /* A container with other options might send the value to other hosts. */
    HUTCH_TRY(hutch__fork_inherit(sandbox, &call, &container, NULL, err));
    call.spec = sandbox->spec;
    HUTCH_TRY(hutch__check_same_config(sandbox, &container, err));
    HUTCH_AUTO_ROUTE route = { 0 };
    HUTCH_TRY(hutch__sandbox_connect(sandbox, &call, &container, &route, err));
    if (!route.link)
        return hutch__fail(err, HUTCH_ELINK_LOST, "its guest does not answer; start it again");
    return hutch__gateway_client_attach(&sandbox->gateway, &call, &container, route.link, NULL,
                                        err);
}

int hutch_sandbox_set_secret(hutch_sandbox *sandbox, const char *name, const char *value,
                             hutch_cancel *cancel, hutch_error **err)
{
    if (!name || !value)
        return hutch__fail(err, HUTCH_EINVALID, "give both a secret's name and its value");
    HUTCH_TRY(hutch__secret_check_value(sandbox->spec, name, value, err));
    HUTCH_TRY(hutch__transition_begin(sandbox, cancel, err));
    int r = set_in_transition(sandbox, name, value, cancel, err);
    hutch__transition_end(sandbox, hutch_sandbox_status(sandbox));
    if (r < 0)
        return hutch__wrap(err, r, "cannot set the secret %s of sandbox '%.200s'", name,
                           hutch_sandbox_id(sandbox));
    return 0;
}
