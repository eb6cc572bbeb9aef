#include "programs/guest/requests/table.h"

const struct request_ops *request_table_find(unsigned kind)
{
    static const struct request_ops *const requests[] = {
        [HUTCH_REQUEST_EXEC] = &exec_request,
        [HUTCH_REQUEST_USAGE] = &usage_request,
        [HUTCH_REQUEST_SHUTDOWN] = &shutdown_request,
        [HUTCH_REQUEST_SPAWN] = &spawn_request,
        [HUTCH_REQUEST_PROCESS_IO] = &process_io_request,
        [HUTCH_REQUEST_LIST] = &list_request,
        [HUTCH_REQUEST_CONTROL] = &control_request,
        [HUTCH_REQUEST_FILE] = &file_request,
        [HUTCH_REQUEST_CONNECT] = &connect_request,
        [HUTCH_REQUEST_CONFIGURE] = &configure_request,
        [HUTCH_REQUEST_ACCEPT] = &accept_request,
        [HUTCH_REQUEST_FREEZE] = &freeze_request,
        [HUTCH_REQUEST_ACCEPT_CAPTURED] = &accept_captured_request,
        [HUTCH_REQUEST_ACCEPT_QUERY] = &accept_query_request,
    };
    return kind < HUTCH_COUNT(requests) ? requests[kind] : NULL;
}
