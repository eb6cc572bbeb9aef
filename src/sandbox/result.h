#pragma once

#include "base/error.h"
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
