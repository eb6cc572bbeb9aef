/* Opening a connection to a port in the sandbox. */
#include "ops/port.h"

#include <inttypes.h>

#include "ops/dispatch.h"

int hutch__port_check(uint64_t port, hutch_error **err)
{
    if (!port || port > UINT16_MAX)
        return hutch__fail(err, HUTCH_EINVALID, "%" PRIu64 " is no port; give one from 1 to 65535",
                           port);
    return 0;
}

int hutch_connection_open(hutch_connection **out, hutch_sandbox *sandbox, unsigned port,
                          hutch_cancel *cancel, hutch_error **err)
{
    HUTCH_TRY(hutch__port_check(port, err));
    struct hutch__request *request;
    HUTCH_AUTO(hutch_connection) connection =
        hutch__connection_new(HUTCH_REQUEST_CONNECT, cancel, &request);
    if (!connection)
        return hutch__fail_memory(err);
    hutch__write_u16(&request->parameters, (uint16_t)port);
    struct hutch__dispatch how = { "a connection to a port", HUTCH_EREFUSED, hutch__connection_dial,
                                   "no connection was made; try again" };
    HUTCH_TRY(hutch__dispatch(sandbox, request, &how, err));
    *out = HUTCH_TAKE(connection);
    return 0;
}
