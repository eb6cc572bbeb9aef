/* Threads that are made as they are needed, and of which a few wait for more work. */
#pragma once

#include <stdbool.h>

/* False if no thread could be had. */
bool pool_run(void (*work)(void *argument), void *argument);
/* Returns when all work is done, and the threads have let go of everything. */
void pool_finish(void);
