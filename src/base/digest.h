/* SHA-256 digests and random ids, as hex digits. */
#pragma once

#include "base/error.h"

struct hutch__hex {
    char text[65];
};

struct hutch__hex hutch__sha256(const void *bytes, size_t length);
/* Makes `digits` random digits, at most 64. */
int hutch__random_hex(struct hutch__hex *out, size_t digits, hutch_error **err);
