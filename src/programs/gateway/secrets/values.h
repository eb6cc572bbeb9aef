/* The worker's copy of the secrets' values, in the form that JOB_SETTINGS describes. Any thread may
 * call these. */
#pragma once

#include "base/json/json.h"

void values_replace(json_t *values);
/* Returns a new reference to an object that never changes. */
json_t *values_get(void);
