/* Base64 as in RFC 4648, with padding, for bytes that travel in JSON. */
#pragma once

#include "base/buf.h"
#include "base/json/json.h"

/* Returns a JSON string, or NULL without memory. */
json_t *hutch__base64_encode(const void *bytes, size_t length);
/* Appends the bytes of a member of `object`, which may be absent. */
int hutch__base64_decode(const json_t *object, const char *name, struct hutch__buf *out,
                         hutch_error **err);
