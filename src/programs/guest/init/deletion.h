/* Ending a sandbox whose state has been deleted on the host, since no client could find it again to
 * stop it. Only a guest that is the init does this. */
#pragma once

#include <stdint.h>

void deletion_watch(void);
/* For SIGIO, which the kernel sends when something in the watched directory is deleted. */
void deletion_suspect(void);
/* Returns when it next has to run. */
uint64_t deletion_tick(void);
