/* Base64 as in RFC 4648, with padding, for bytes that travel in JSON. */
#pragma once

#include "base/buf.h"
#include "base/json/json.h"

/* Returns a JSON string, or NULL if memory runs out. */
json_t *hutch__base64_encode(const void *bytes, size_t length);
/* Decodes the member `name` of `object`, and appends the bytes to `out`. An absent member counts as
 * empty. */
int hutch__base64_decode(const json_t *object, const char *name, struct hutch__buf *out,
                         hutch_error **err);
