/* The hosts that a sandbox was not allowed to reach, from the log of its gateway. */
#pragma once

#include "cli/cli.h"

/* Gives an array with an object for each host that was refused at or after the time `since`, in the
 * order of their first refusals. Its members are `host`, which is written as --allow-host takes it,
 * `reason` and `count`. A sandbox without a gateway has none. */
int refusals_read(hutch_sandbox *sandbox, const char *since, json_t **out, hutch_error **err);
/* Prints them on stderr. */
void refusals_print(const json_t *refusals);
