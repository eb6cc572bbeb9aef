/* A sandbox that starts from a checkpoint inherits the restrictions of the sandbox that was saved,
 * unless its caller sets its own. Restrictions are the options in the table in restrictions.c, such
 * as `memory` and `allowHosts`. Options that hand over something of the host's, such as a volume or
 * a variable, are never inherited. Restrictions are kept as JSON, which other code stores and
 * passes on without reading it. */
#pragma once

#include "config/spec.h"

/* The restrictions that a checkpoint of a sandbox with this spec passes on. */
json_t *hutch__spec_restrictions(const struct hutch__spec *spec);
/* Makes a copy of `spec` with what it inherits. `restrictions` may be NULL. */
int hutch__spec_inherit(const struct hutch__spec *spec, const json_t *restrictions,
                        struct hutch__spec **out, hutch_error **err);
