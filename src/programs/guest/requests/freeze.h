/* While a freeze request is open, no process of the sandbox runs and none begins. The guest pauses
 * them with signals, since a normal user has no cgroup to freeze, and the guest itself must go on
 * answering. The end of the request's input resumes them, and the request fails if the pause did
 * not hold. */
#pragma once

#include <stdint.h>

/* Goes on stopping processes until all have stopped. Returns the time at which it has to run next.
 */
uint64_t freeze_tick(void);
