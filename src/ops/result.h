#pragma once

#include "base/json.h"
#include "wire/requests.h"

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

/* Keeps the newest `limit` bytes. */
void hutch__result_retain(hutch_result *result, hutch_stream stream, const void *bytes,
                          size_t length, size_t limit);
/* The fields that say how it ended. */
json_t *hutch__result_ending(const hutch_result *result);
/* From "TERM", "SIGTERM" or "15"; 0 for anything else. */
unsigned hutch__signal_number(const char *name);
