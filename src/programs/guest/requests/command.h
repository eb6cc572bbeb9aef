/* The exec and file requests: a job whose input, output and life are tied to a stream. */
#pragma once

#include "programs/guest/core/stream.h"

extern const struct request_ops exec_request;
extern const struct request_ops file_request;
