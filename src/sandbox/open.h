/* Finding a sandbox that exists by its id alone. */
#pragma once

#include "sandbox/sandbox.h"

/* The spec of a sandbox that exists: the defaults, then its container's options, then its record's,
 * and then `config`, which may be NULL. */
int hutch__spec_of_container(const struct hutch__call *call,
                             const struct hutch__container *container, const char *id,
                             const hutch_config *config, struct hutch__spec **out,
                             hutch_error **err);
