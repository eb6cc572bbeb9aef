/* The answer to `describe`: the protocol of `hutch serve` as JSON Schemas, from which a client in
 * any language can generate its types. docs/serve.md explains the format. */
#pragma once

#include "server/serve/method.h"

extern const struct hutch__shape description_shape;

/* `tables` lists the tables of methods, and ends with NULL. Returns NULL if memory runs out. */
json_t *description_json(const struct method *const *tables);
