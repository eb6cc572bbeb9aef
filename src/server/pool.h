/* A thread pool. It starts a thread whenever none is idle, and keeps a few for later work. */
#pragma once

#include <stdbool.h>

/* Runs work(argument) on another thread. Returns false if no thread could be started. */
bool pool_run(void (*work)(void *argument), void *argument);
/* Returns when all work is done, and the threads have freed their memory. */
void pool_finish(void);
