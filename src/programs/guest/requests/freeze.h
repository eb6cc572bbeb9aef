/* The freeze request pauses the sandbox, so that its files do not change while a checkpoint is
 * taken. While it is open, only the guest and its keepers run, and no command starts. The guest
 * pauses the processes with SIGSTOP and not with the cgroup freezer, because a normal user has no
 * cgroup, and because the guest itself must go on answering. When the host ends the request's
 * input, the guest resumes the processes. The request fails if any of them ran in the meantime. */
#pragma once

#include <stdint.h>

/* Makes one more pass over the processes to pause them, unless all are paused. Returns the time at
 * which to call this again. */
uint64_t freeze_tick(void);
