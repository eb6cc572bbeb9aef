/* The gateway's parts, joined without sockets, for the unit tests and the fuzz target. */
#pragma once

#include "programs/gateway/http/request.h"
#include "programs/gateway/http/response.h"

#define PLACEHOLDER "hutch-secret-0123"
#define VALUE "s3cr3t-value"

/* The secret KEY goes to api.test, and over plain HTTP to port 81 of the loopback. */
const struct policy *example_policy(void);
/* Appends what a server would get for `input`, which arrives `step` bytes at a time. `tunnel` is as
 * for request_find_destination(). Returns whether a whole request was passed on. */
bool pass_request(const char *input, size_t length, size_t step, const struct destination *tunnel,
                  struct destination *destination, struct hutch__buf *out, struct refusal *refusal);
/* The same for a response from api.test, after which the server closes the connection. */
bool pass_response(const char *input, size_t length, size_t step, struct hutch__buf *out,
                   struct refusal *refusal);
