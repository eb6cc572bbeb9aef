/* The kinds of request that the guest serves. docs/protocol.md specifies each of them. A new kind
 * needs a number in wire/requests.h, its handlers, a declaration here and a row in table.c. */
#pragma once

#include "programs/guest/link/stream.h"

extern const struct request_ops exec_request;            /* command.c */
extern const struct request_ops file_request;            /* command.c */
extern const struct request_ops spawn_request;           /* process_control.c */
extern const struct request_ops list_request;            /* process_control.c */
extern const struct request_ops control_request;         /* process_control.c */
extern const struct request_ops process_io_request;      /* process_io.c */
extern const struct request_ops connect_request;         /* tunnel.c */
extern const struct request_ops accept_request;          /* tunnel.c */
extern const struct request_ops accept_captured_request; /* tunnel.c */
extern const struct request_ops accept_query_request;    /* query.c */
extern const struct request_ops configure_request;       /* configure.c */
extern const struct request_ops usage_request;           /* usage.c */
extern const struct request_ops freeze_request;          /* freeze.c */
extern const struct request_ops shutdown_request;        /* shutdown.c */

/* Returns NULL if the guest does not serve this kind. */
const struct request_ops *request_table_find(unsigned kind);
