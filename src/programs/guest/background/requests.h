/* The requests about background processes. */
#pragma once

#include "programs/guest/core/stream.h"

extern const struct request_ops spawn_request;
extern const struct request_ops attach_request;
extern const struct request_ops control_request;
extern const struct request_ops list_request;
