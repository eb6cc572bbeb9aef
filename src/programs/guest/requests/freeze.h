/* While a freeze request is open, no process of the sandbox runs and no new one starts. The guest
 * pauses the processes with SIGSTOP and not with the cgroup freezer, because a normal user has no
 * cgroup, and because the guest itself must go on answering. When the host ends the request's
 * input, the guest resumes them. The request fails if any of them ran in the meantime. */
#pragma once

#include <stdint.h>

/* Makes one more pass to stop processes, unless all have stopped. Returns the time at which to call
 * this again. */
uint64_t freeze_tick(void);
