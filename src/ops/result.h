/* The result of a command: how it ended, and the newest part of its output. */
#pragma once

#include "base/json/result_fields.h"
#include "wire/requests.h"

/* The output of one stream. `tail` holds the newest bytes, and `total_bytes` also counts those that
 * were dropped. */
struct hutch__retained {
    struct hutch__buf tail;
    uint64_t total_bytes;
};

struct hutch_result {
    struct hutch__retained out;
    struct hutch__retained err;
    struct hutch__exit exit;
    uint64_t time_us;
};

HUTCH_DEFINE_AUTO(hutch_result)

/* Counts the bytes, and keeps only the newest `limit` bytes of the stream. */
void hutch__result_retain(hutch_result *result, hutch_stream stream, const void *bytes,
                          size_t length, size_t limit);
/* Gives Linux's number for "TERM", "SIGTERM" or "15", or 0 if there is no such signal. */
unsigned hutch__signal_number(const char *name);
