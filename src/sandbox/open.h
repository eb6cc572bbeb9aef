/* Finding an existing sandbox by its id alone. */
#pragma once

#include "sandbox/record.h"

/* Makes the spec of a sandbox that exists. Each of these overrides those before it: the defaults,
 * the container's options, the record's options, and `config`, which may be NULL. */
int hutch__spec_of_container(const struct hutch__call *call,
                             const struct hutch__container *container, const char *id,
                             const struct hutch__record *record, const hutch_config *config,
                             struct hutch__spec **out, hutch_error **err);
