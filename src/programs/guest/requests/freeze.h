/* The freeze request: while its stream is open, no process of the sandbox runs and none begins. It
 * uses signals, since a normal user has no cgroup to freeze, and the guest must go on answering.
 * The end of its input ends it, with a failure if the pause did not hold. */
#pragma once

#include "programs/guest/core/stream.h"

bool freeze_holds(void);
/* Returns when it next has to run. */
uint64_t freeze_tick(void);

extern const struct request_ops freeze_request;
