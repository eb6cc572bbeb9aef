/* Stops the guest, and with it the sandbox. A shutdown begins with the host's request, or when the
 * guest finds a cause itself, such as the idle timeout. */
#pragma once

#include <stdint.h>

/* Sends TERM to every process or, if the guest is a daemon, only to its own descendants. The guest
 * exits when all of them have gone, and kills those that are left after the grace period. */
void shutdown_begin(void);
/* Begins a shutdown that must also stop the container, because no host will ask the engine to do
 * so. This differs from shutdown_begin() only if the guest is a daemon. */
void shutdown_begin_with_container(void);
/* Begins a shutdown if the sandbox has been idle for too long, and advances one that has begun.
 * Returns the time at which to call this again. */
uint64_t shutdown_tick(void);
