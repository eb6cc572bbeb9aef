/* The exec, file and spawn requests all start a process. This module receives what they share: the
 * parameters, and a body that arrives in pieces. */
#pragma once

#include "programs/guest/link/stream.h"
#include "programs/guest/process/launch.h"

struct launch_request {
    struct stream stream;
    struct hutch__exec_parameters parameters;
    int body_fd; /* This is -1 once the launch has taken the body. */
};

/* If this returns false, it has failed the stream, which frees the request. */
bool launch_request_open(struct launch_request *request, struct hutch__reader *parameters);
/* Returns true once the body is complete. After false, the stream may have failed, so the caller
 * must not use the request. */
bool launch_request_add_body(struct launch_request *request, const char *bytes, size_t length);
/* Moves the body into a launch, and opens its stdio. stdio_open() explains `guest_ends`. */
struct launch launch_request_to_launch(struct launch_request *request, int guest_ends[3]);
/* Fails the stream for lack of the resource that errno names. */
void launch_request_fail(struct launch_request *request);
