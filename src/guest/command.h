/* The exec and file requests: a job whose input, output and life are tied to a stream. */
#pragma once

#include "guest/stream.h"

extern const struct request_ops exec_request;
extern const struct request_ops file_request;
