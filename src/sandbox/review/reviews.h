/* The place of review volumes in a sandbox's life. */
#pragma once

#include "sandbox/sandbox.h"

/* Makes each clone that the call's review volumes lack, and gives the others the host's later
 * edits. It comes before a container is created or booted. `manifest` is the container's. */
int hutch__reviews_prepare_start(const struct hutch__call *call, const char *container_name,
                                 const json_t *manifest, hutch_error **err);
/* Deletes the clones and the history, if there are any. */
int hutch__reviews_remove(const struct hutch__call *call, const char *container_name,
                          hutch_error **err);

/* Records a step, if the sandbox has changed reviewed files since the last one. A failure is only a
 * warning, since the next step then has these changes too. */
void hutch__sandbox_record_step(hutch_sandbox *sandbox, const char *command);
