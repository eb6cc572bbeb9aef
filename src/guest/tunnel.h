/* The connect request: a TCP connection to a port on the sandbox's loopback. */
#pragma once

#include "guest/stream.h"

extern const struct request_ops connect_request;
