/* Starting a sandbox's gateway and telling it what to do. wire/gateway.h describes the protocol. */
#pragma once

#include "engine/engine.h"

/* Makes the container's certificate authority unless it exists, and renews the files through which
 * the sandbox trusts it. They must exist before the container does. */
int hutch__gateway_write_trust(const struct hutch__call *call, const char *container_name,
                               hutch_error **err);

/* Each maps the names of secrets to values, and may be NULL. */
struct hutch__secret_values {
    json_t *replacements;
    json_t *defaults; /* for secrets of which the gateway has no value */
};

/* Starts the gateway of a running container unless it has one, and gives it the values. *control is
 * a socket that becomes readable when that gateway has died. *was_launched may be NULL. */
int hutch__gateway_ensure(const struct hutch__call *call, const struct hutch__container *container,
                          const struct hutch__secret_values *values, int *control,
                          bool *was_launched, hutch_error **err);
